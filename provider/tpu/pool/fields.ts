/** What a pool of queued resources can be declared with. */
import { zoneField } from "../../google/location";
import { policyFields } from "../../pool/fields";
import { type ArgsOf, map, object, type SpecOf } from "../../schema/fields";
import { limits } from "../../schema/limits";
import { integer, matching, textSchema } from "../../schema/scalars";
import { allowReplaceField, locationFields, zonesField } from "../location";
import { nodeFields } from "../node/fields";
import { requestParts } from "../queued-resource/fields";

const {
  name,
  project,
  zone,
  zones,
  adopt,
  allowReplace,
  nodeId,
  nodeIdPrefix,
  waitUntil,
  ...shared
} = requestParts;

/** The arguments that are handed to each member as they are. */
export const MEMBER_ARGUMENTS = Object.keys(shared);

export const poolFields = object({
  ...policyFields,
  /** What the members' cloud names start with. By default, the logical name. A change reaches only new members. */
  name: matching(
    /^[a-z]([a-z0-9-]*[a-z0-9])?$/,
    "made of lower-case letters, digits and hyphens, such as sweep",
  ).updatable(),
  /** By default, the provider's. A change replaces the whole pool at once. */
  project: locationFields.project,
  /** The one zone, in place of `zones`. By default, the provider's. */
  zone: zoneField.updatable(),
  /** The zones in which members may be, in order of preference. Taking one out makes its members outdated. */
  zones: zonesField.alwaysCompared().updatable(),
  /** What differs in a zone, by the zone's name. */
  perZone: map(
    textSchema.trim().toLowerCase(),
    object({
      /** The most members that may be asked for there. */
      limit: integer(0, limits.fleetSize).updatable(),
      /** In place of `node.dataDisks`. */
      dataDisks: nodeFields.dataDisks,
      /** In place of the node's network. */
      networkConfig: nodeFields.networkConfig,
      /** Several interfaces, in place of the node's network. */
      networkConfigs: nodeFields.networkConfigs,
    }),
  ),
  /** `false` refuses a change that would replace a member that is running or waiting. By default, the provider's. */
  allowReplace: allowReplaceField,
  ...shared,
});

export type TpuPoolSpec = SpecOf<typeof poolFields>;
export type PoolArgs = ArgsOf<typeof poolFields>;
