/** The second half of find-or-create: what to do about an object that is already there. */
import type { Step } from "../run/step";
import { compare, replacing } from "../schema/compare";
import type { Values } from "../schema/fields";
import { toOutputs } from "../schema/outputs";
import type { Problem } from "../schema/parse";
import { healthOf, isDead, type Kind } from "./kind";
import { stackMark, wasRetained } from "./ownership";

export type Admission =
  { as: "ours" | "adopted" | "obsolete"; live: unknown } | { as: "refused"; problem: Problem };

/** Judges what was found. If one object is ours, namesakes in other zones are ignored. */
export function admit(kind: Kind, found: unknown[], spec: Values, step: Step): Admission[] {
  const ours = found.filter(
    (live) => kind.identify(live, step.context).owner === step.context.owner && step.context.owner,
  );
  if (ours.length > 0) return ours.map((live) => admitOurs(kind, live, spec, step));
  return found.slice(0, 1).map((live) => admitForeign(kind, live, spec, step));
}

/** The fields that only a replacement could bring in line. */
function unchangeable(
  kind: Kind,
  live: unknown,
  spec: Values,
  step: Step,
  ours: boolean,
): string[] {
  const outputs = toOutputs(kind.fields, kind.observe(live, step), {
    remembered: spec,
    ownsAll: ours,
  });
  return replacing(compare(kind.fields, spec, outputs, ours ? "all" : []))
    .filter(({ unknown }) => !unknown)
    .map(({ path }) => path);
}

function admitOurs(kind: Kind, live: unknown, spec: Values, step: Step): Admission {
  const dead = isDead(healthOf(kind, kind.observe(live, step), live));
  const obsolete =
    dead ||
    kind.runsOnce?.isOutdated(live, spec, step) ||
    unchangeable(kind, live, spec, step, true).length > 0;
  if (!obsolete) return { as: "ours", live };
  const retained = step.context.retain || (!dead && wasRetained(kind.identify(live, step.context)));
  const problem = retained
    ? retainedProblem(kind, live, step)
    : kind.replacementProblem?.(live, spec);
  return problem ? { as: "refused", problem } : { as: "obsolete", live };
}

function retainedProblem(kind: Kind, live: unknown, step: Step): Problem {
  const { id } = kind.identify(live, step.context);
  return {
    field: "name",
    reason: `leads to the ${kind.noun} ${id}, which would have to be replaced, but retainOnDelete keeps it. Give the new one another name, or first apply the old declaration without the option.`,
  };
}

function admitForeign(kind: Kind, live: unknown, spec: Values, step: Step): Admission {
  const { id, stack } = kind.identify(live, step.context);
  const refuse = (reason: string): Admission => ({
    as: "refused",
    problem: { field: "name", reason },
  });
  if (spec.adopt !== true) {
    const maker =
      stack && stack === stackMark(step.context)
        ? "this stack made under another logical name. If you renamed it, add an alias. Otherwise choose"
        : "this resource did not make. Choose";
    return refuse(
      `is taken: the ${kind.noun} ${id} already exists, which ${maker} another name, or set adopt: true to manage it from here.`,
    );
  }
  const differing = unchangeable(kind, live, spec, step, false);
  if (differing.length === 0) return { as: "adopted", live };
  return refuse(
    `leads to the ${kind.noun} ${id}, which cannot be adopted: it differs in ${differing.join(", ")}, and only a replacement could change that. Declare it as it is.`,
  );
}
