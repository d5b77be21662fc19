import { compare, type Managed } from "./compare";
import type { Values } from "./fields";
import type { Kind } from "./kind";
import { needsMarking } from "./ownership";
import { reflect } from "./reflect";
import type { Task } from "./task";

/** Waits for an object, then makes the changes in place that it needs to match `spec`. */
export async function converge(
  kind: Kind,
  found: unknown,
  spec: Values,
  task: Task,
  managed: Managed,
): Promise<unknown> {
  task.saw(found);
  const live = task.saw((await kind.settle?.(found, spec, task)) ?? found);
  const outputs = reflect(kind.fields, kind.observe(live, task), {
    remembered: task.action === "update" ? task.recorded : spec,
    declared: spec,
    ownsAll: managed === "all",
  });
  const changes = compare(kind.fields, spec, outputs, managed).filter(
    ({ effect }) => effect === "update",
  );
  const needed = changes.length > 0 || needsMarking(kind.identify(live, task.meta), task.meta);
  return needed && kind.update ? task.saw(await kind.update(live, spec, changes, task)) : live;
}
