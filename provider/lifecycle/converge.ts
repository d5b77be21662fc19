import { compare, type Managed } from "../schema/compare";
import type { Values } from "../schema/fields";
import type { Kind } from "./kind";
import { needsMarking } from "./ownership";
import { toOutputs } from "../schema/outputs";
import type { Step } from "../run/step";

/** Waits for an object, then makes the changes in place that it needs to match `spec`. */
export async function converge(
  kind: Kind,
  found: unknown,
  spec: Values,
  step: Step,
  managed: Managed,
): Promise<unknown> {
  step.saw(found);
  const live = step.saw((await kind.settle?.(found, spec, step)) ?? found);
  const outputs = toOutputs(kind.fields, kind.observe(live, step), {
    remembered: step.action === "update" ? step.recorded : spec,
    declared: spec,
    ownsAll: managed === "all",
  });
  const changes = compare(kind.fields, spec, outputs, managed).filter(
    ({ effect }) => effect === "update",
  );
  const needed = changes.length > 0 || needsMarking(kind.identify(live, step.context), step.context);
  return needed && kind.update ? step.saw(await kind.update(live, spec, changes, step)) : live;
}
