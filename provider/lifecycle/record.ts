/** Builds the outputs that go into state. */
import { type Path, valueAt } from "../run/context";
import type { Step } from "../run/step";
import { declaredPaths } from "../schema/compare";
import { isValues, type Values } from "../schema/fields";
import { type Memory, toOutputs } from "../schema/outputs";
import type { Kind } from "./kind";
import { contextOf, type State, type StateRecord } from "./stored-state";

/** What a record holds beyond what the step and the object give. */
export type Notes = Pick<StateRecord, "endpoint"> & Partial<StateRecord>;

/** The outputs for `live`, or for what is remembered where there is no reading. */
export function record(
  kind: Kind,
  step: Step,
  live: unknown,
  memory: Memory,
  notes: Notes,
): Omit<State, "id"> {
  const observed = live === undefined ? step.recorded : kind.observe(live, step);
  const outputs = toOutputs(kind.fields, observed, { ...memory, rewritten: notes.rewritten });
  for (const path of notes.withheld ?? []) blank(outputs, path);
  const { id, ...seen } = live === undefined ? { id: "" } : kind.identify(live, step.context);
  const context: StateRecord = {
    managed: declaredPaths(kind.fields, memory.remembered),
    ...notes,
    ...contextOf(step.context),
    seen: live === undefined ? notes.seen : seen,
  };
  return { values: outputs, context };
}

function blank(outputs: Values, path: Path): void {
  const parent = valueAt(outputs, path.slice(0, -1)) as Values | undefined;
  const key = path.at(-1) ?? "";
  if (parent?.[key] !== undefined) parent[key] = blanked(parent[key]);
}

function blanked(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(blanked);
  if (!isValues(value)) return "";
  return Object.fromEntries(Object.entries(value).map(([key, inner]) => [key, blanked(inner)]));
}
