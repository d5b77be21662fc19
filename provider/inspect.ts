/** The stack commands' one way into the provider. Nothing here is particular to a kind. */
export { type Discovered, discoverAdoptable, discoverMarkable } from "./inspect/discover";
export { exportObject } from "./inspect/export";
export { mapSecrets, SECRET_MARK, type StoredResource } from "./inspect/exported";
export {
  type Account,
  inspectionOf,
  kindOf,
  readingRun,
  readState,
  type StackState,
  type Tracked,
} from "./inspect/state";
export { capacityOf, isLost, type Observation, reasonOf, survey } from "./inspect/survey";
export type { Capacity, Machines } from "./lifecycle/inspection";
export { isDead } from "./lifecycle/kind";
export { META } from "./lifecycle/stored-state";
export { logicalNameOf } from "./run/context";
export { messageOf } from "./run/errors";
export { HOUR, MINUTE, SECOND } from "./run/run";
export { settingsIn } from "./run/stack-config";
export { formatElapsed } from "./run/step";
export { type Values, valuesOf } from "./schema/fields";
