/** What a pool refuses beyond what a single request does: whatever cannot serve all its members. */
import { SLOT_LABEL } from "../../google/labels";
import type { Draft } from "../../schema/fields";
import { doubtWhen, type Problem, when } from "../../schema/parse";
import { zonesOf } from "../location";
import { placementDoubts } from "../node/rules";
import type { TpuPoolSpec } from "./fields";
import { nodeIn, writableDiskIn } from "./source";

function zoneProblems(draft: Draft<TpuPoolSpec>, zone: string): Problem[] {
  const { size = 0, sliceCount = 1, perZone = {} } = draft;
  const own = perZone[zone] ?? {};
  const node = nodeIn(draft, zone);
  const placed = (path: string): string =>
    `${(/^\w+/.exec(path)?.[0] ?? "") in own ? `perZone.${zone}` : "node"}.${path}`;
  const writable = writableDiskIn(node);
  const slices = Math.min(size, own.limit ?? size) * sliceCount;
  return [
    ...placementDoubts(node, [zone]).map(({ field, reason }) => ({
      field: placed(field),
      reason: `${reason} perZone gives each zone its own.`,
      uses: ["perZone"],
    })),
    ...when(
      writable >= 0 && slices > 1,
      placed(`dataDisks[${writable}]`),
      `is writable, so only one slice can have it, and the pool may have ${slices} in ${zone}. Set its mode to READ_ONLY, or perZone.${zone}.limit to 1.`,
      "perZone",
    ),
    ...when(
      own.networkConfig && own.networkConfigs?.length,
      `perZone.${zone}.networkConfigs`,
      "cannot be combined with networkConfig. Keep one of them.",
    ),
  ];
}

export function memberProblems(draft: Draft<TpuPoolSpec>): Problem[] {
  const { node = {}, size = 0 } = draft;
  const inZones = zonesOf(draft).flatMap((zone) => zoneProblems(draft, zone));
  return [
    // One mistake shows in every zone, and is said once.
    ...inZones.filter(({ field }, at) => inZones.findIndex((one) => one.field === field) === at),
    ...when(
      SLOT_LABEL in (node.labels ?? {}),
      `node.labels.${SLOT_LABEL}`,
      "is set by the provider, to mark a member's slot. Use another key.",
    ),
    ...doubtWhen(
      node.cidrBlock && size > 1,
      "node.cidrBlock",
      "is one range for several members, and the service refuses ranges that overlap. Remove it.",
    ),
  ];
}
