import { CloudError } from "../run/errors";
import type { Step } from "../run/step";
import { type Change, compare, type Managed } from "../schema/compare";
import type { Values } from "../schema/fields";
import { toOutputs } from "../schema/outputs";
import { updatableFields } from "../schema/updatable";
import { healthOf, type Kind } from "./kind";
import { needsMarking } from "./ownership";

export interface ConvergeOptions {
  /** The arguments that the object was last known to have, where they cannot be read back. */
  remembered: Values;
  managed: Managed;
  /** An earlier attempt may have stopped halfway. */
  resumed?: boolean;
}

/** Waits for an object, then makes the changes in place that it needs to match `spec`. */
export async function converge(
  kind: Kind,
  found: unknown,
  spec: Values,
  step: Step,
  { remembered, managed, resumed }: ConvergeOptions,
): Promise<unknown> {
  const differences = (live: unknown, memory: Values): Change[] => {
    const outputs = toOutputs(kind.fields, kind.observe(live, step), {
      remembered: memory,
      declared: spec,
      ownsAll: managed === "all",
    });
    return compare(kind.fields, spec, outputs, managed).filter(({ effect }) => effect === "update");
  };
  step.saw(found);
  const live = step.saw((await kind.wait?.(found, spec, step)) ?? found);
  const changes = differences(live, remembered);
  if (resumed) changes.push(...unverifiableChanges(kind, changes));
  const needed =
    changes.length > 0 || needsMarking(kind.identify(live, step.context), step.context);
  if (!needed) return live;

  const updated = step.saw((await kind.update?.(live, spec, changes, step)) ?? live);
  const { phase } = healthOf(kind, kind.observe(updated, step), updated);
  // What has not arrived yet gets its changes from a later update.
  const left = phase === "queued" || phase === "pending" ? [] : differences(updated, spec);
  if (left.length === 0) return updated;
  throw new CloudError(
    "failed",
    `${left.map(({ path }) => path).join(", ")} still differs from the declaration after the update. If something else changes it, add it to ignoreChanges; otherwise run \`pulumi up\` again.`,
  );
}

function unverifiableChanges(kind: Kind, known: Change[]): Change[] {
  return updatableFields(kind.fields)
    .filter(
      ({ path, field }) => field.traits.unverifiable && !known.some((one) => one.path === path),
    )
    .map(({ path }) => ({
      path,
      effect: "update",
      unknown: false,
      replaceIfUnknown: false,
      removedKeys: [],
    }));
}
