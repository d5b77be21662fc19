/** The second half of find-or-create: what to do about an object that is already there. */
import { compare, replacing } from "./compare";
import type { Values } from "./fields";
import type { Kind } from "./kind";
import { stackMark, wasRetained } from "./ownership";
import type { Problem } from "./parse";
import { reflect } from "./reflect";
import type { Task } from "./task";

export type Admission =
  { as: "ours" | "adopted" | "obsolete"; live: unknown } | { as: "refused"; problem: Problem };

/** Where one object is ours, those of the same name in other zones are none of our business. */
export function admit(kind: Kind, found: unknown[], spec: Values, task: Task): Admission[] {
  const ours = found.filter(
    (live) => kind.identify(live, task.meta).owner === task.meta.owner && task.meta.owner,
  );
  if (ours.length > 0) return ours.map((live) => admitOurs(kind, live, spec, task));
  return found.slice(0, 1).map((live) => admitForeign(kind, live, spec, task));
}

/** The fields that only a replacement could bring in line. */
function unchangeable(
  kind: Kind,
  live: unknown,
  spec: Values,
  task: Task,
  ours: boolean,
): string[] {
  const outputs = reflect(kind.fields, kind.observe(live, task), {
    remembered: spec,
    ownsAll: ours,
  });
  return replacing(compare(kind.fields, spec, outputs, ours ? "all" : []))
    .filter(({ unknown }) => !unknown)
    .map(({ path }) => path);
}

function admitOurs(kind: Kind, live: unknown, spec: Values, task: Task): Admission {
  const dead = kind.isDead?.(kind.observe(live, task));
  const obsolete =
    dead ||
    kind.isOutdated?.(live, spec, task) ||
    unchangeable(kind, live, spec, task, true).length > 0;
  if (!obsolete) return { as: "ours", live };
  const retained = task.meta.retain || (!dead && wasRetained(kind.identify(live, task.meta)));
  const problem = retained
    ? retainedProblem(kind, live, task)
    : kind.replacementProblem?.(live, spec);
  return problem ? { as: "refused", problem } : { as: "obsolete", live };
}

function retainedProblem(kind: Kind, live: unknown, task: Task): Problem {
  const { id } = kind.identify(live, task.meta);
  return {
    field: "name",
    reason: `leads to the ${kind.noun} ${id}, which would have to be replaced, but retainOnDelete keeps it. Give the new one another name, or first apply the old declaration without the option.`,
  };
}

function admitForeign(kind: Kind, live: unknown, spec: Values, task: Task): Admission {
  const { id, stack } = kind.identify(live, task.meta);
  const refuse = (reason: string): Admission => ({
    as: "refused",
    problem: { field: "name", reason },
  });
  if (spec.adopt !== true) {
    const maker =
      stack && stack === stackMark(task.meta)
        ? "this stack made under another logical name. If you renamed it, add an alias. Otherwise choose"
        : "this resource did not make. Choose";
    return refuse(
      `is taken: the ${kind.noun} ${id} already exists, which ${maker} another name, or set adopt: true to manage it from here.`,
    );
  }
  const differing = unchangeable(kind, live, spec, task, false);
  if (differing.length === 0) return { as: "adopted", live };
  return refuse(
    `leads to the ${kind.noun} ${id}, which cannot be adopted: it differs in ${differing.join(", ")}, and only a replacement could change that. Declare it as it is.`,
  );
}
