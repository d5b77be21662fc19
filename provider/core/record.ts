/** Builds the outputs that go into state. */
import { declaredPaths } from "./compare";
import { isValues, type Values } from "./fields";
import type { Kind } from "./kind";
import { inputMetaOf, META, type Path, type StateMeta, valueAt } from "./meta";
import { type Memory, plain, reflect } from "./reflect";
import type { Task } from "./task";

/** What a record holds beyond what the task and the object give. */
export type Notes = Pick<StateMeta, "endpoint"> & Partial<StateMeta>;

/** The outputs for `live`, or for what is remembered where there is no reading. */
export function record(
  kind: Kind,
  task: Task,
  live: unknown,
  memory: Memory,
  notes: Notes,
): Values {
  const observed = live === undefined ? task.recorded : kind.observe(live, task);
  const outputs = reflect(kind.fields, observed, { ...memory, rewritten: notes.rewritten });
  for (const path of notes.withheld ?? []) blank(outputs, path);
  const { id, ...seen } = live === undefined ? { id: "" } : kind.identify(live, task.meta);
  const meta: StateMeta = {
    managed: declaredPaths(kind.fields, memory.remembered),
    ...notes,
    ...inputMetaOf(task.meta),
    seen: live === undefined ? notes.seen : seen,
  };
  return plain({ ...outputs, [META]: meta });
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

/** A failure that leaves an object behind. The engine stores `outputs`, and the next run resumes. */
export class PartialFailure extends Error {
  constructor(
    override readonly cause: unknown,
    readonly id: string,
    readonly outputs: Values,
  ) {
    super();
  }
}
