import { isDeepStrictEqual } from "node:util";
import { keyOf } from "../run/context";
import type { Run } from "../run/run";
import { type Change, compare, replacing } from "../schema/compare";
import { isUnknown } from "../schema/parse";
import { Claims } from "./claims";
import { hasSeveralPlaces } from "./find-or-create";
import { healthOf, isDead, type Kind } from "./kind";
import { needsMarking } from "./ownership";
import { read } from "./read";
import type { Inputs, State } from "./stored-state";

export interface Plan {
  /** The arguments that force a replacement, or `state` for an object that is dead or gone. */
  replaces: string[];
  /** Something has to be done in the cloud. */
  work: boolean;
  /** Only our own record changes. */
  bookkeeping: boolean;
}

/** Compares a declaration with what was last read. It calls nothing. */
export function planChanges(kind: Kind, state: State, inputs: Inputs): Plan {
  const { values: outputs, context: recorded } = state;
  const { values: spec, context } = inputs;
  const changes = compare(kind.fields, spec, outputs, recorded.managed);

  // Before it replaces a resource, the engine asks about its dependents with unchecked unknowns and
  // deletes those that say "replace". Their values rarely change, so they wait for the real ones.
  const certain = ({ unknown, replaceIfUnknown }: Change): boolean =>
    !unknown || replaceIfUnknown || context.previewed === true;
  const replaces = replacing(changes)
    .filter(certain)
    .map(({ path }) => path.split(".")[0] ?? path);
  const reportedLost = context.lostUid === (recorded.seen?.uid ?? "");
  if (recorded.lost || reportedLost || isDead(healthOf(kind, outputs))) replaces.push("state");

  const remark = !isUnknown(context.stack) && needsMarking(recorded.seen, context);
  return {
    replaces: [...new Set(replaces)],
    work: changes.length > 0 || recorded.unfinished === true || remark,
    bookkeeping: (["timeouts", "secrets", "retain", "stack"] as const).some(
      (key) => !isDeepStrictEqual(context[key], recorded[key]),
    ),
  };
}

export async function diff(kind: Kind, run: Run, state: State, inputs: Inputs): Promise<Plan> {
  const plan = planChanges(kind, state, inputs);
  const { urn } = inputs.context;
  Claims.of(run).hold(keyOf(urn), state.id);
  if (plan.replaces.length === 0 && (await mustStartOver(kind, run, state, inputs)))
    plan.replaces.push("state");
  // No input has changed, so the engine has no reason of its own to show.
  if (isDead(healthOf(kind, state.values))) {
    run.once(`dead ${urn}`, () =>
      run.log("info", `It is ${state.values.state}, so \`up\` replaces it.`, urn),
    );
  }
  return plan;
}

/**
 * Whether an unfinished create was rolled back and has other places to try. The id names the
 * place, so only a replacement can move it, and that must be known before the engine picks a step.
 */
async function mustStartOver(kind: Kind, run: Run, state: State, inputs: Inputs): Promise<boolean> {
  if (!state.context.unfinished || !hasSeveralPlaces(kind, inputs.values)) return false;
  // A failed look proves nothing. The update that follows reports the failure.
  return read(kind, run, state).then(
    (found) => found === undefined,
    () => false,
  );
}
