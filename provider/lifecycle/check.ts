import { type HostContext, keyOf, type Path, type StepContext, valueAt } from "../run/context";
import { isClass } from "../run/errors";
import type { Run } from "../run/run";
import { Step } from "../run/step";
import { isWithin, type Values } from "../schema/fields";
import { plain } from "../schema/outputs";
import { isUnknown, parse, type Problem, restsOnGap, withoutUnknowns } from "../schema/parse";
import { admit } from "./adoption";
import { Claims } from "./claims";
import { type Kind, stepFor } from "./kind";
import { defaultName, ownerToken } from "./ownership";
import type { Inputs } from "./stored-state";

export interface Checked {
  inputs: Inputs;
  problems: Problem[];
}

/** Everything that can be known before anything is deleted or made. */
export async function check(
  kind: Kind,
  run: Run,
  news: Inputs<HostContext>,
  olds?: Inputs,
): Promise<Checked> {
  const { values: args, context: sent } = news;
  const { values: oldArgs = {}, context: oldContext } = olds ?? {};
  const given = parse(kind.fields, args);
  const claims = Claims.of(run);
  const key = keyOf(sent.urn);

  // The engine sends no old inputs for a new resource, nor for the second check of a replacement.
  const isNew = !oldContext;
  const heldId = isNew ? claims.release(key) : undefined;
  const { name, ...replacedArgs } = claims.inputsOf(key) ?? {};
  const previous = withoutUnknowns(isNew ? replacedArgs : oldArgs) as Values;

  const owner =
    oldContext?.owner ?? (isUnknown(sent.stack) ? "" : ownerToken(sent.stack, sent.urn));
  const context: StepContext = { ...sent, owner, previewed: given.gaps.length > 0 || undefined };
  const step = stepFor(kind, run, "read", { context, declared: args, recorded: oldArgs });

  const draft = withoutUnknowns(given.values) as Values;
  const defaults = plain((await kind.defaults?.(draft, previous, step)) ?? {});
  if (kind.fields.traits.children?.name && owner) {
    defaults.name = previous.name ?? defaultName(step.logicalName, owner);
  }
  const missing = Object.entries(defaults).filter(([field]) => !(field in given.values));
  const {
    values: spec,
    problems,
    gaps,
  } = parse(kind.fields, { ...args, ...Object.fromEntries(missing) });
  step.declared = spec;
  step.hideSecrets(spec, context.secrets);
  problems.push(...displacedSecrets(args, spec, gaps.length > 0 ? [] : context.secrets));
  const broken = (await kind.validate?.(withoutUnknowns(spec) as Values, step)) ?? [];
  problems.push(...broken.filter((problem) => !restsOnGap(problem, gaps)));

  const located =
    problems.length === 0 &&
    !kind.naming?.fields.some((locator) => gaps.some((gap) => isWithin(gap, locator))) &&
    (owner !== "" || spec.name !== undefined);
  const targets = [owner, ...(located ? (kind.naming?.targets?.(spec) ?? []) : [])].filter(Boolean);
  const rival = claims.declare(key, { inputs: spec, targets });
  if (rival) {
    const named = kind.fields.traits.children?.name !== undefined;
    const remedy = named ? "Give one of them another name" : "Keep only one of them";
    problems.push({
      field: named ? "name" : (kind.naming?.fields[0] ?? "name"),
      reason: `leads to the same ${kind.noun} as the resource "${rival.split("::").slice(1).join("::")}". ${remedy}; if one was renamed with an alias, the other needs another logical name.`,
    });
  } else if (isNew && located) {
    problems.push(...(await obstacles(kind, spec, step, heldId)));
  }
  return { inputs: { values: spec, context }, problems };
}

/** The engine keeps a value encrypted only at the path where it was given. */
function displacedSecrets(args: Values, spec: Values, secrets: Path[] = []): Problem[] {
  const inList = (path: Path): boolean =>
    path.some((_, depth) => Array.isArray(valueAt(args, path.slice(0, depth))));
  return secrets
    .filter(
      (path) =>
        (valueAt(args, path) ?? undefined) !== undefined &&
        valueAt(spec, path) === undefined &&
        !inList(path),
    )
    .map((path) => ({
      field: path.join("."),
      reason: "is secret, so its key cannot be tidied. Remove the spaces around the key.",
    }));
}

/** What would stop the create, found while the object that it replaces is still there. */
async function obstacles(
  kind: Kind,
  spec: Values,
  step: Step,
  heldId?: string,
): Promise<Problem[]> {
  try {
    const { previewed, retain } = step.context;
    const problems: (Problem | undefined)[] = [];
    const found = (await kind.naming?.find?.(spec, step)) ?? [];
    const replacedId = heldId ?? (found.length > 0 ? await idInState(step) : undefined);
    if (replacedId && kind.replacementProblem && !previewed && !retain) {
      const replaced = await kind.get(replacedId, step);
      problems.push(replaced ? kind.replacementProblem(replaced, spec) : undefined);
    }
    const staying = found.filter(
      (live) => retain || kind.identify(live, step.context).id !== replacedId,
    );
    for (const admission of admit(kind, staying, spec, step)) {
      if (admission.as === "refused") problems.push(admission.problem);
    }
    return problems.filter((problem) => problem !== undefined);
  } catch (error) {
    if (!isClass(error, "transient", "rate-limit")) throw error;
    step.warn(`Could not check whether the name is free: ${error.message}`);
    return [];
  }
}

/** `--replace`, taint and `replaceWith` skip `diff`, so only state shows that this is a replacement. */
async function idInState({ run, context }: Step): Promise<string | undefined> {
  const holdings = await run.once("holdings", () => run.holdings(context));
  return holdings?.find(({ urn }) => keyOf(urn) === keyOf(context.urn))?.id;
}
