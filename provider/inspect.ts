/** The stack commands' one way into the provider. Only the self-test is particular to a service. */
export { type Discovered, discoverAdoptable, discoverMarkable } from "./inspect/discover";
export { hideRepliesFromDebugOutput } from "./hosts/dynamic/sdk-internals";
export { isAbandoned, trackAll } from "./inspect/creating";
export { isPool, keeperOf, stepOn } from "./inspect/pools";
export type { PoolKeeper } from "./pool/keeper";
export type { Action } from "./pool/model";
export { isDeclared, isLost, type Observation } from "./inspect/observation";
export { unmark } from "./inspect/release";
export { exportObject } from "./inspect/export";
export { foldIntoPools, type Folded } from "./inspect/fold";
export {
  mapSecrets,
  type PendingOperation,
  SECRET_MARK,
  type StoredResource,
} from "./inspect/exported";
export {
  type Account,
  inspectionOf,
  kindOf,
  readingRun,
  readState,
  type StackState,
  type Tracked,
} from "./inspect/state";
export { capacityOf, isExpired, isFinished, machinesOf, reasonOf, survey } from "./inspect/survey";
export type { Capacity, Machines } from "./lifecycle/inspection";
export { describeState, isDead, type Standing, standingOf } from "./lifecycle/health";
export { allSettled } from "./run/all-settled";
export { configSizeWarning } from "./run/config-size";
export { logicalNameOf } from "./run/context";
export { messageOf } from "./run/errors";
export { HOUR, MINUTE, type Pace, RESTORING_VARIABLE, Run, SECOND } from "./run/run";
export { settingsIn } from "./run/stack-config";
export { formatElapsed, formatSpan } from "./run/step";
export { didYouMean } from "./schema/suggest";
export { type Values, valuesOf } from "./schema/fields";
export * as tpuSelftest from "./tpu/selftest";
export type { Settings } from "./run/settings";
