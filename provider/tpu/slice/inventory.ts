/** A project's slices, for the guard and the commands. */
import { pathOf } from "../../google/compute/names";
import { gcloudCommand } from "../../google/gcloud";
import { guardKind } from "../../google/guard";
import { defaultPlace, requirePlace } from "../../google/location";
import { partsOfName } from "../../google/standard/names";
import type { Inventory, Listed } from "../../lifecycle/inspection";
import { isPartial } from "./assembly";
import { marksOf, ownParts } from "./marks";
import { GROUPS, INSTANCES, type LiveSlice, propertiesOf } from "./objects";
import { computeEndpoint, SliceStore } from "./store";

/** The module of the guard's type, which a stack has only if it has made a slice. */
export const COMPUTE = "compute";

const WORDS: Record<string, string> = {
  [INSTANCES]: "instances",
  [GROUPS]: "instance-groups managed",
  instanceTemplates: "instance-templates",
  resourcePolicies: "resource-policies",
};

/** The commands that delete these instances, groups, templates and policies, in this order. */
export function removalCommands(names: string[]): string {
  const commands = names.map((path) => {
    const [, project, scope, place] = path.split("/");
    const [collection = "", name = ""] = path.split("/").slice(-2);
    const where = scope === "global" ? [] : [`--${scope?.slice(0, -1)}=${place}`];
    return gcloudCommand(
      `compute ${WORDS[collection]} delete`,
      name,
      ...where,
      `--project=${project}`,
    );
  });
  return commands.join(" && ");
}

function removalOf(live: LiveSlice): string {
  const parts = ownParts(live).map(({ selfLink }) => pathOf(selfLink));
  return removalCommands([...((live.group ?? live.vms[0]) ? [live.name] : []), ...parts]);
}

function listed(live: LiveSlice): Listed<LiveSlice> {
  const { location: zone, name } = partsOfName(live.name);
  const [labels, mark] = [propertiesOf(live)?.labels, marksOf(live).stack];
  return { live, id: live.name, name, zone, labels, mark, removal: removalOf(live) };
}

export const sliceInventory: Inventory<LiveSlice> = {
  group: "slices",
  marked: true,
  async scopes(run, { guarded = {}, project, required }) {
    const known = guarded[COMPUTE] ?? [];
    if (known.length === 0 && !required) return [];
    const usual = project ?? (await defaultPlace(run, "project", known[0]?.project));
    const others = project ? [] : known.flatMap((scope) => scope.project ?? []);
    const projects = new Set([await requirePlace(run, "project", usual), ...others]);
    return [...projects].map((one) => ({ project: one }));
  },
  async list(run, { project = "" }) {
    const store = new SliceStore(run);
    const { items, unreachable } = await store.list(project);
    const seen = items.filter(({ name }) => !unreachable.includes(partsOfName(name).location));
    const whole = await Promise.all(
      seen.map((one) => (isPartial(one) ? store.get(one.name) : one)),
    );
    return { items: whole.flatMap((one) => (one ? listed(one) : [])), unreachable };
  },
  async get(run, id) {
    const isSlice = [INSTANCES, GROUPS].includes(partsOfName(id).collection);
    const live = isSlice ? await new SliceStore(run).get(id) : undefined;
    return live && listed(live);
  },
};

export const sliceGuard = guardKind({
  type: `${COMPUTE}:Guard`,
  regional: false,
  endpoint: computeEndpoint,
  inventories: [sliceInventory],
});
