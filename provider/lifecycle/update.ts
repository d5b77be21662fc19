import { CloudError } from "../run/errors";
import type { Run } from "../run/run";
import type { Step } from "../run/step";
import { declaredPaths } from "../schema/compare";
import { converge } from "./converge";
import { recordNew } from "./create";
import { planChanges } from "./diff";
import { findOrCreate, hasSeveralPlaces } from "./find-or-create";
import { type Kind, stepFor } from "./kind";
import { PartialFailure, PartialState } from "./partial-state";
import { locate } from "./read";
import { type Notes, record } from "./record";
import { contextOf, type Inputs, type State, type StateRecord } from "./stored-state";

export async function update(kind: Kind, run: Run, state: State, inputs: Inputs): Promise<State> {
  const { id, values: recorded, context: before } = state;
  const { values: spec, context } = inputs;
  const partial = new PartialState(kind, context);
  const step = stepFor(kind, run, "update", {
    context,
    declared: spec,
    recorded,
    progress: partial,
  });
  step.hideSecrets(recorded, before.secrets);
  const updated = (live: unknown, endpoint: string): State => ({
    id,
    ...record(kind, step, live, { remembered: spec }, { ...keptNotes(before), endpoint }),
  });
  if (!planChanges(kind, state, inputs).work) return updated(undefined, before.endpoint);

  const [live, endpoint] = await step
    .withRetries(async () => {
      const found = await locate(kind, state, step, "direct");
      const options = { remembered: recorded, managed: before.managed, resumed: true };
      const changed =
        found === undefined ? undefined : await converge(kind, found, spec, step, options);
      return [changed, await kind.endpoint(spec, step)] as const;
    })
    .catch((error: unknown) => {
      throw failure(error, kind, state, step, partial.live);
    });
  if (live !== undefined) return updated(live, endpoint);

  partial.forget();
  try {
    if (kind.runsOnce) return keepGone(kind, state, step);
    return { id, ...recordNew(kind, step, await remake(kind, state, step, partial), { endpoint }) };
  } catch (error) {
    const notes = partial.id ? { seen: undefined } : { lost: !kind.runsOnce || undefined };
    throw failure(error, kind, state, step, partial.live, notes);
  }
}

function keptNotes({ endpoint, seen, rewritten }: StateRecord): Notes {
  return { endpoint, seen, rewritten };
}

/** Either the old arguments or the new may be in force, so state answers for both. */
function failure(
  error: unknown,
  kind: Kind,
  { id, values: recorded, context: before }: State,
  step: Step,
  live: unknown,
  more: Partial<Notes> = {},
): PartialFailure {
  const stillSecret = new Set(step.context.secrets?.map(String));
  const withheld = [...(before.withheld ?? []), ...(before.secrets ?? [])].filter(
    (path) => !stillSecret.has(String(path)),
  );
  const managed = [...new Set([...before.managed, ...declaredPaths(kind.fields, step.declared)])];
  const memory = { remembered: recorded, declared: step.declared, unconfirmed: true };
  const notes = { ...keptNotes(before), managed, withheld, unfinished: true, ...more };
  return new PartialFailure(error, { id, ...record(kind, step, live, memory, notes) });
}

/** An object that is kept in state when gone has nothing left to update. */
function keepGone(kind: Kind, { id, values, context }: State, step: Step): State {
  const { unfinished, ...before } = context;
  const spec = step.declared;
  return {
    id,
    values: { ...kind.runsOnce?.whenGone(values, spec), ...spec },
    context: { ...before, ...contextOf(step.context), managed: declaredPaths(kind.fields, spec) },
  };
}

/** Finishes a create that the service rolled back after we stopped waiting. An update keeps its id. */
async function remake(
  kind: Kind,
  { id, context }: State,
  step: Step,
  partial: PartialState,
): Promise<unknown> {
  const spec = step.declared;
  const samePlace = !hasSeveralPlaces(kind, spec) && kind.naming?.targets?.(spec).includes(id);
  if (context.unfinished && samePlace) return findOrCreate(kind, spec, step, partial);
  throw new CloudError("gone", "it no longer exists. Run `pulumi up` again to replace it.");
}
