import { keyOf } from "../run/context";
import { CloudError, unlessGone } from "../run/errors";
import type { Run } from "../run/run";
import { Claims } from "./claims";
import { type Kind, stepFor } from "./kind";
import { locate } from "./read";
import type { State } from "./stored-state";

export async function deleteResource(kind: Kind, run: Run, state: State): Promise<void> {
  const { id, values: recorded, context } = state;
  const step = stepFor(kind, run, "delete", { context, declared: recorded, recorded });
  const claims = Claims.of(run);
  const holder = claims.holderOf(id);
  if (holder) return step.inform(`Keeping ${id}, which ${holder} now holds.`);
  await step.withRetries(async () => {
    const live = await locate(kind, state, step, "direct");
    if (live === undefined) return;
    // `up --replace` never calls diff, so this is the first sign that a replacement is meant.
    const successor = claims.inputsOf(keyOf(context.urn));
    const problem = successor && kind.replacementProblem?.(live, successor);
    if (problem) throw new CloudError("invalid", `${problem.field} ${problem.reason}`);
    await unlessGone(kind.delete(live, step));
  });
}
