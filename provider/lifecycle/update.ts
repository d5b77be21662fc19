/** Create, read, update and delete, for every kind. */
import { Claims } from "./claims";
import { compare, declaredPaths, replacing } from "../schema/compare";
import { converge } from "./converge";
import { diff } from "./diff";
import { CloudError, isClass, unlessGone } from "../run/errors";
import type { Values } from "../schema/fields";
import type { Kind } from "./kind";
import { type StepContext, contextOf, keyOf, META, split, type StateRecord } from "./stored-state";
import { findOrCreate, subjectId } from "./find-or-create";
import { isRecordedObject } from "./ownership";
import { withoutUnknowns } from "../schema/parse";
import { type Notes, PartialFailure, record } from "./record";
import { argumentsIn, plain, toOutputs } from "../schema/outputs";
import type { Run } from "../run/run";
import { Step, type StepOptions } from "../run/step";

export function stepFor(kind: Kind, run: Run, options: Omit<StepOptions, "timeoutMs">): Step {
  const { action, context } = options;
  const timeoutMs =
    action === "read" || action === "check"
      ? run.pace.request
      : (context.timeouts?.[action] ?? kind.timeouts[action]);
  return new Step(run, { ...options, timeoutMs });
}

export async function create(
  kind: Kind,
  run: Run,
  inputs: Values,
): Promise<{ id: string; outs: Values }> {
  const { values: spec, context } = split<StepContext>(inputs);
  const step = stepFor(kind, run, { action: "create", context, declared: spec });
  const endpoint = await step.withRetries(async () => kind.endpoint(spec, step));
  const recordOf = (live: unknown, unfinished?: boolean): Values =>
    record(
      kind,
      step,
      live,
      { remembered: spec },
      { endpoint, unfinished, rewritten: rewrites(kind, live, spec, step) },
    );
  try {
    const live = await findOrCreate(kind, spec, step);
    const { id } = kind.identify(live, context);
    Claims.of(run).hold(keyOf(context.urn), id);
    return { id, outs: recordOf(live) };
  } catch (error) {
    const id = subjectId(kind, step);
    if (id === undefined || (await confirmedGone(kind, id, step, error))) throw error;
    const outputs = { ...placeOf(kind, spec, id), ...recordOf(step.subject?.live, true) };
    throw new PartialFailure(error, id, outputs);
  }
}

/** Where an object is, for one that was accepted but never read. Without it, it would seem misplaced. */
function placeOf(kind: Kind, spec: Values, id: string): Values {
  const places = kind.placements?.(spec).map((place) => place.spec) ?? [];
  const placed = places.find((place) => kind.targets?.(place).includes(id)) ?? {};
  return Object.fromEntries(Object.entries(placed).filter(([key]) => !(key in spec)));
}

/** Unchangeable fields that a new object reads back differently. Left alone, each would replace it. */
function rewrites(kind: Kind, live: unknown, spec: Values, step: Step): string[] | undefined {
  if (live === undefined) return undefined;
  const outputs = toOutputs(kind.fields, kind.observe(live, step), { remembered: spec });
  const paths = replacing(compare(kind.fields, spec, outputs, [])).map(({ path }) => path);
  return paths.length > 0 ? paths : undefined;
}

/** After a timeout or an outage the create may still be under way, so absence proves nothing. */
async function confirmedGone(kind: Kind, id: string, step: Step, error: unknown): Promise<boolean> {
  if (isClass(error, "timeout", "transient", "rate-limit")) return false;
  return kind.get(id, step).then(
    (live) => live === undefined,
    () => false,
  );
}

/** The object that state recorded, or undefined if it is gone or its name is now another's. */
export async function locate(
  kind: Kind,
  id: string,
  step: Step,
  recorded: StateRecord,
): Promise<unknown> {
  const live = await (step.action === "read" && kind.getCached
    ? kind.getCached(id, step)
    : kind.get(id, step));
  if (live !== undefined && isRecordedObject(kind.identify(live, step.context), recorded)) return live;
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

export async function read(
  kind: Kind,
  run: Run,
  id: string,
  olds: Values,
): Promise<{ outs: Values; inputs: Values } | undefined> {
  const { values: recorded, context } = split<StateRecord>(olds);
  const step = stepFor(kind, run, { action: "read", context, declared: recorded, recorded });
  const live = await locate(kind, id, step, context);
  if (live === undefined && !kind.whenGone) return undefined;
  const endpoint = await kind.endpoint(recorded, step);
  const outs =
    live === undefined
      ? plain({ ...kind.whenGone?.(recorded), [META]: context })
      : record(kind, step, live, { remembered: recorded }, { ...context, endpoint, lost: undefined });
  const args = argumentsIn(kind.fields, outs, context.managed) as Values;
  return { outs, inputs: plain({ ...args, [META]: contextOf(context) }) };
}

export async function update(
  kind: Kind,
  run: Run,
  id: string,
  olds: Values,
  news: Values,
): Promise<Values> {
  const { values: recorded, context: before } = split<StateRecord>(olds);
  const { values: spec, context } = split<StepContext>(news);
  const step = stepFor(kind, run, { action: "update", context, declared: spec, recorded });
  step.hideSecrets(recorded, before.secrets);
  const kept: Notes = { endpoint: before.endpoint, seen: before.seen, rewritten: before.rewritten };
  if (!diff(kind, olds, news).work)
    return record(kind, step, undefined, { remembered: spec }, kept);

  let lost: boolean | undefined;
  try {
    const live = await step.withRetries(async () => {
      const found = await locate(kind, id, step, before);
      return found === undefined ? undefined : converge(kind, found, spec, step, before.managed);
    });
    const endpoint = await kind.endpoint(spec, step);
    if (live !== undefined)
      return record(kind, step, live, { remembered: spec }, { ...kept, endpoint });
    step.subject = undefined;
    if (kind.whenGone) return keepGone(kind, step, spec, before);
    lost = true;
    const remade = await remake(kind, id, spec, step, before);
    return record(
      kind,
      step,
      remade,
      { remembered: spec },
      { endpoint, rewritten: rewrites(kind, remade, spec, step) },
    );
  } catch (error) {
    const stillSecret = new Set(context.secrets?.map(String));
    const withheld = [...(before.withheld ?? []), ...(before.secrets ?? [])].filter(
      (path) => !stillSecret.has(String(path)),
    );
    const outputs = record(
      kind,
      step,
      step.subject?.live,
      { remembered: recorded, declared: spec, unconfirmed: true },
      {
        ...kept,
        seen: lost && step.subject ? undefined : before.seen,
        managed: [...new Set([...before.managed, ...declaredPaths(kind.fields, spec)])],
        withheld,
        unfinished: true,
        lost: (lost && !step.subject) || undefined,
      },
    );
    throw new PartialFailure(error, id, outputs);
  }
}

/** An object that is kept in state when gone has nothing left to update. */
function keepGone(
  kind: Kind,
  step: Step,
  spec: Values,
  { unfinished, ...before }: StateRecord,
): Values {
  const managed = declaredPaths(kind.fields, spec);
  return plain({
    ...kind.whenGone?.(step.recorded, spec),
    ...spec,
    [META]: { ...before, ...contextOf(step.context), managed },
  });
}

/** Finishes a create that the service rolled back after we stopped waiting. An update keeps its id. */
async function remake(
  kind: Kind,
  id: string,
  spec: Values,
  step: Step,
  before: StateRecord,
): Promise<unknown> {
  if (before.unfinished && !hasSeveralPlaces(kind, spec) && kind.targets?.(spec).includes(id))
    return findOrCreate(kind, spec, step);
  throw new CloudError("gone", "it no longer exists. Run `pulumi up` again to replace it.");
}

function hasSeveralPlaces(kind: Kind, spec: Values): boolean {
  return (kind.placements?.(withoutUnknowns(spec) as Values).length ?? 1) > 1;
}

/**
 * Whether an unfinished create was rolled back and has other places to try. The id names the
 * place, so only a replacement can move it, and that must be known before the engine picks a step.
 */
export async function mustStartOver(
  kind: Kind,
  run: Run,
  id: string,
  olds: Values,
  news: Values,
): Promise<boolean> {
  const { unfinished } = split<StateRecord>(olds).context;
  if (!unfinished || !hasSeveralPlaces(kind, split(news).values)) return false;
  // A failed look proves nothing. The update that follows reports the failure.
  return read(kind, run, id, olds).then(
    (found) => found === undefined,
    () => false,
  );
}

export async function remove(kind: Kind, run: Run, id: string, olds: Values): Promise<void> {
  const { values: recorded, context } = split<StateRecord>(olds);
  const step = stepFor(kind, run, { action: "delete", context, declared: recorded, recorded });
  const claims = Claims.of(run);
  const holder = claims.holderOf(id);
  if (holder) return step.inform(`Keeping ${id}, which ${holder} now holds.`);
  await step.withRetries(async () => {
    const live = await locate(kind, id, step, context);
    if (live === undefined) return;
    // `up --replace` never calls diff, so this is the first sign that a replacement is meant.
    const successor = claims.inputsOf(keyOf(context.urn));
    const problem = successor && kind.replacementProblem?.(live, successor);
    if (problem) throw new CloudError("invalid", `${problem.field} ${problem.reason}`);
    await unlessGone(kind.remove(live, step));
  });
}
