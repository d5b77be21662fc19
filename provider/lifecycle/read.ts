import { CloudError } from "../run/errors";
import type { Run } from "../run/run";
import type { Step } from "../run/step";
import type { Values } from "../schema/fields";
import { argumentsIn } from "../schema/outputs";
import { type Kind, stepFor } from "./kind";
import { isRecordedObject } from "./ownership";
import { record } from "./record";
import { contextOf, type Inputs, type State } from "./stored-state";

/** The object that state recorded, or undefined if it is gone or its name is now another's. */
export async function locate(
  kind: Kind,
  { id, context: recorded }: State,
  step: Step,
  freshness: "direct" | "cached",
): Promise<unknown> {
  const live = await (freshness === "cached" && kind.getCached
    ? kind.getCached(id, step)
    : kind.get(id, step));
  if (live !== undefined && isRecordedObject(kind.identify(live, step.context), recorded))
    return live;
  const endpoint = await kind.endpoint(step.recorded, step);
  if (endpoint !== recorded.endpoint) {
    throw new CloudError(
      "invalid",
      `it was made at ${recorded.endpoint} and is not at ${endpoint}, where the settings now point, so it may still be running. Point them back, or drop it with \`pulumi state delete\`.`,
    );
  }
  if (live !== undefined)
    step.warn(`${id} is no longer the ${kind.noun} that this resource held. It is left alone.`);
  return undefined;
}

/** A step that only reads what `state` records. */
export function readingStep(kind: Kind, run: Run, { values, context }: Omit<State, "id">): Step {
  return stepFor(kind, run, "read", { context, declared: values, recorded: values });
}

/** The resource as it is now, and the arguments that would declare it so. Undefined if it is gone. */
export async function read(
  kind: Kind,
  run: Run,
  state: State,
): Promise<{ state: State; inputs: Inputs } | undefined> {
  const { id, values: recorded, context } = state;
  const step = readingStep(kind, run, state);
  const live = await locate(kind, state, step, "cached");
  if (live === undefined && !kind.runsOnce) return undefined;
  const endpoint = await kind.endpoint(recorded, step);
  const now =
    live === undefined
      ? { values: kind.runsOnce?.whenGone(recorded) ?? {}, context }
      : record(
          kind,
          step,
          live,
          { remembered: recorded },
          { ...context, endpoint, lost: undefined },
        );
  const args = argumentsIn(kind.fields, now.values, context.managed) as Values;
  return { state: { id, ...now }, inputs: { values: args, context: contextOf(context) } };
}
