/** Lists what the clouds hold, whoever made it. */
import { KINDS } from "../kinds";
import type { Inventory, Listed, Listing, Scope, Search } from "../lifecycle/inspection";
import { type Health } from "../lifecycle/health";
import { healthOf, type Kind, stepFor } from "../lifecycle/kind";
import { isOfStack } from "../lifecycle/ownership";
import { CloudError, messageOf } from "../run/errors";
import type { Run } from "../run/run";
import type { Step } from "../run/step";
import type { Values } from "../schema/fields";
import { type Account, inspectionOf } from "./state";
import { stateName } from "./survey";

export interface Discovered extends Listed {
  kind: Kind;
  state: string;
  health: Health;
}

/** A step for an object that no resource holds. */
export function unmanagedStep(kind: Kind, run: Run, declared: Values = {}): Step {
  return stepFor(kind, run, "read", { context: { urn: "", stack: "", owner: "" }, declared });
}

interface Source {
  kind: Kind;
  inventory: Inventory;
  scope: Scope;
}

async function sourcesOf(run: Run, kinds: Kind[], search: Search): Promise<Source[]> {
  const sources = kinds.map(async (kind) => {
    const { inventory } = inspectionOf(kind);
    return inventory
      ? (await inventory.scopes(run, search)).map((scope) => ({ kind, inventory, scope }))
      : [];
  });
  return (await Promise.all(sources)).flat();
}

async function listSource(
  run: Run,
  { kind, inventory, scope }: Source,
  wanted: Parameters<Inventory["list"]>[2],
): Promise<Listing<Discovered>> {
  const { items, unreachable } = await inventory.list(run, scope, wanted);
  const judged = items.map((listed) => {
    const outputs = kind.observe(listed.live, unmanagedStep(kind, run));
    return {
      ...listed,
      kind,
      state: stateName(outputs),
      health: healthOf(kind, outputs),
    };
  });
  return { items: judged, unreachable };
}

function merged(listings: Listing<Discovered>[]): Listing<Discovered> {
  const unreachable = new Set(listings.flatMap((listing) => listing.unreachable));
  // A list that changes while it is paged can hold an entry twice.
  const byId = new Map(listings.flatMap(({ items }) => items).map((one) => [one.id, one]));
  return { items: [...byId.values()], unreachable: [...unreachable] };
}

const groupOf = (kind: Kind): string => inspectionOf(kind).inventory?.group ?? "";

function checkGroup(flag: string, group: string, kinds: Kind[]): void {
  const groups = [...new Set(kinds.map(groupOf))];
  if (!groups.includes(group))
    throw new CloudError("invalid", `${flag} must be one of ${groups.join(", ")}, not "${group}".`);
}

/** The objects that can bear a stack's mark, wherever the account has been. `failures` are the lists refused. */
export async function discoverMarkable(
  { run, stack = "", mark, guarded }: Account,
  also: string[] = [],
): Promise<Listing<Discovered> & { failures: string[] }> {
  const kinds = KINDS.filter((kind) => inspectionOf(kind).inventory?.marked);
  for (const group of also) checkGroup("--also", group, kinds);
  const failures: string[] = [];
  const search = { known: Object.values(guarded).flat(), guarded };
  const sources = kinds.map((kind) =>
    sourcesOf(run, [kind], { ...search, required: also.includes(groupOf(kind)) }),
  );
  const listings = (await Promise.all(sources)).flat().map((source) =>
    listSource(run, source, { mark }).catch((error: unknown) => {
      const place = [source.scope.project, source.scope.region].filter(Boolean).join(" in ");
      failures.push(
        run.secrets.hide(
          `${place || source.inventory.group} could not be listed: ${messageOf(error)}`,
        ),
      );
      return { items: [], unreachable: [] };
    }),
  );
  const { items, unreachable } = merged(await Promise.all(listings));
  const traced = items.map((one) => (isOfStack(one, stack) ? { ...one, mark } : one));
  return { items: traced, unreachable, failures };
}

/** The objects that can be declared. Without `only`, each cloud that has settings is asked. */
export async function discoverAdoptable(
  run: Run,
  { only, ...search }: Pick<Search, "project" | "filtered" | "guarded"> & { only?: string },
): Promise<Listing<Discovered>> {
  const adoptable = KINDS.filter((kind) => inspectionOf(kind).exporter);
  if (only) checkGroup("--only", only, adoptable);
  const demand = (group?: string): Promise<Source[]> =>
    sourcesOf(
      run,
      adoptable.filter((kind) => groupOf(kind) === group),
      { ...search, known: [], required: true },
    );
  const configured = only ? [] : await sourcesOf(run, adoptable, { ...search, known: [] });
  // With no settings at all, the first group's error says what to set.
  const sources =
    configured.length > 0 ? configured : await demand(only ?? adoptable.map(groupOf)[0]);
  return merged(
    await Promise.all(sources.map((source) => listSource(run, source, { detailed: true }))),
  );
}

/** All the objects of one kind, in `project` or else in the settings' own. */
export async function discoverKind(
  run: Run,
  kind: Kind,
  project?: string,
): Promise<Listing<Discovered>> {
  const sources = await sourcesOf(run, [kind], { known: [], project, required: true });
  return merged(
    await Promise.all(sources.map((source) => listSource(run, source, { detailed: true }))),
  );
}
