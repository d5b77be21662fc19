/** Create, read, update and delete, for every kind. */
import { Claims } from "./claims";
import { compare, declaredPaths, replacing } from "./compare";
import { converge } from "./converge";
import { diff } from "./diff";
import { CloudError, isClass, unlessGone } from "./errors";
import type { Values } from "./fields";
import type { Kind } from "./kind";
import { type InputMeta, inputMetaOf, keyOf, META, split, type StateMeta } from "./meta";
import { obtain, subjectId } from "./obtain";
import { isRecordedObject } from "./ownership";
import { withoutUnknowns } from "./parse";
import { type Notes, PartialFailure, record } from "./record";
import { argumentsIn, plain, reflect } from "./reflect";
import type { Run } from "./run";
import { Task, type TaskOptions } from "./task";

export function taskFor(kind: Kind, run: Run, options: Omit<TaskOptions, "timeoutMs">): Task {
  const { action, meta } = options;
  const timeoutMs =
    action === "read" || action === "check"
      ? run.pace.request
      : (meta.timeouts?.[action] ?? kind.timeouts[action]);
  return new Task(run, { ...options, timeoutMs });
}

export async function create(
  kind: Kind,
  run: Run,
  inputs: Values,
): Promise<{ id: string; outs: Values }> {
  const { values: spec, meta } = split<InputMeta>(inputs);
  const task = taskFor(kind, run, { action: "create", meta, declared: spec });
  const endpoint = await task.persist(async () => kind.endpoint(spec, task));
  const recordOf = (live: unknown, unfinished?: boolean): Values =>
    record(
      kind,
      task,
      live,
      { remembered: spec },
      { endpoint, unfinished, rewritten: rewrites(kind, live, spec, task) },
    );
  try {
    const live = await obtain(kind, spec, task);
    const { id } = kind.identify(live, meta);
    Claims.of(run).hold(keyOf(meta.urn), id);
    return { id, outs: recordOf(live) };
  } catch (error) {
    const id = subjectId(kind, task);
    if (id === undefined || (await confirmedGone(kind, id, task, error))) throw error;
    const outputs = { ...placeOf(kind, spec, id), ...recordOf(task.subject?.live, true) };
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
function rewrites(kind: Kind, live: unknown, spec: Values, task: Task): string[] | undefined {
  if (live === undefined) return undefined;
  const outputs = reflect(kind.fields, kind.observe(live, task), { remembered: spec });
  const paths = replacing(compare(kind.fields, spec, outputs, [])).map(({ path }) => path);
  return paths.length > 0 ? paths : undefined;
}

/** After a timeout or an outage the create may still be under way, so absence proves nothing. */
async function confirmedGone(kind: Kind, id: string, task: Task, error: unknown): Promise<boolean> {
  if (isClass(error, "timeout", "transient", "rate-limit")) return false;
  return kind.get(id, task).then(
    (live) => live === undefined,
    () => false,
  );
}

/** The object that state recorded, or undefined if it is gone or its name is now another's. */
export async function locate(
  kind: Kind,
  id: string,
  task: Task,
  recorded: StateMeta,
): Promise<unknown> {
  const live = await (task.action === "read" && kind.recall
    ? kind.recall(id, task)
    : kind.get(id, task));
  if (live !== undefined && isRecordedObject(kind.identify(live, task.meta), recorded)) return live;
  const endpoint = await kind.endpoint(task.recorded, task);
  if (endpoint !== recorded.endpoint) {
    throw new CloudError(
      "invalid",
      `it was made at ${recorded.endpoint} and is not at ${endpoint}, where the settings now point, so it may still be running. Point them back, or drop it with \`pulumi state delete\`.`,
    );
  }
  if (live !== undefined)
    task.warn(`${id} is no longer the ${kind.noun} that this resource held. It is left alone.`);
  return undefined;
}

export async function read(
  kind: Kind,
  run: Run,
  id: string,
  olds: Values,
): Promise<{ outs: Values; inputs: Values } | undefined> {
  const { values: recorded, meta } = split<StateMeta>(olds);
  const task = taskFor(kind, run, { action: "read", meta, declared: recorded, recorded });
  const live = await locate(kind, id, task, meta);
  if (live === undefined && !kind.whenGone) return undefined;
  const endpoint = await kind.endpoint(recorded, task);
  const outs =
    live === undefined
      ? plain({ ...kind.whenGone?.(recorded), [META]: meta })
      : record(kind, task, live, { remembered: recorded }, { ...meta, endpoint, lost: undefined });
  const args = argumentsIn(kind.fields, outs, meta.managed) as Values;
  return { outs, inputs: plain({ ...args, [META]: inputMetaOf(meta) }) };
}

export async function update(
  kind: Kind,
  run: Run,
  id: string,
  olds: Values,
  news: Values,
): Promise<Values> {
  const { values: recorded, meta: before } = split<StateMeta>(olds);
  const { values: spec, meta } = split<InputMeta>(news);
  const task = taskFor(kind, run, { action: "update", meta, declared: spec, recorded });
  task.guardSecrets(recorded, before.secrets);
  const kept: Notes = { endpoint: before.endpoint, seen: before.seen, rewritten: before.rewritten };
  if (!diff(kind, olds, news).work)
    return record(kind, task, undefined, { remembered: spec }, kept);

  let lost: boolean | undefined;
  try {
    const live = await task.persist(async () => {
      const found = await locate(kind, id, task, before);
      return found === undefined ? undefined : converge(kind, found, spec, task, before.managed);
    });
    const endpoint = await kind.endpoint(spec, task);
    if (live !== undefined)
      return record(kind, task, live, { remembered: spec }, { ...kept, endpoint });
    task.subject = undefined;
    if (kind.whenGone) return keepGone(kind, task, spec, before);
    lost = true;
    const remade = await remake(kind, id, spec, task, before);
    return record(
      kind,
      task,
      remade,
      { remembered: spec },
      { endpoint, rewritten: rewrites(kind, remade, spec, task) },
    );
  } catch (error) {
    const stillSecret = new Set(meta.secrets?.map(String));
    const withheld = [...(before.withheld ?? []), ...(before.secrets ?? [])].filter(
      (path) => !stillSecret.has(String(path)),
    );
    const outputs = record(
      kind,
      task,
      task.subject?.live,
      { remembered: recorded, declared: spec, unconfirmed: true },
      {
        ...kept,
        seen: lost && task.subject ? undefined : before.seen,
        managed: [...new Set([...before.managed, ...declaredPaths(kind.fields, spec)])],
        withheld,
        unfinished: true,
        lost: (lost && !task.subject) || undefined,
      },
    );
    throw new PartialFailure(error, id, outputs);
  }
}

/** An object that is kept in state when gone has nothing left to update. */
function keepGone(
  kind: Kind,
  task: Task,
  spec: Values,
  { unfinished, ...before }: StateMeta,
): Values {
  const managed = declaredPaths(kind.fields, spec);
  return plain({
    ...kind.whenGone?.(task.recorded, spec),
    ...spec,
    [META]: { ...before, ...inputMetaOf(task.meta), managed },
  });
}

/** Finishes a create that the service rolled back after we stopped waiting. An update keeps its id. */
async function remake(
  kind: Kind,
  id: string,
  spec: Values,
  task: Task,
  before: StateMeta,
): Promise<unknown> {
  if (before.unfinished && !hasChoiceOfPlace(kind, spec) && kind.targets?.(spec).includes(id))
    return obtain(kind, spec, task);
  throw new CloudError("gone", "it no longer exists. Run `pulumi up` again to replace it.");
}

function hasChoiceOfPlace(kind: Kind, spec: Values): boolean {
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
  const { unfinished } = split<StateMeta>(olds).meta;
  if (!unfinished || !hasChoiceOfPlace(kind, split(news).values)) return false;
  // A failed look proves nothing. The update that follows reports the failure.
  return read(kind, run, id, olds).then(
    (found) => found === undefined,
    () => false,
  );
}

export async function remove(kind: Kind, run: Run, id: string, olds: Values): Promise<void> {
  const { values: recorded, meta } = split<StateMeta>(olds);
  const task = taskFor(kind, run, { action: "delete", meta, declared: recorded, recorded });
  const claims = Claims.of(run);
  const holder = claims.holderOf(id);
  if (holder) return task.inform(`Keeping ${id}, which ${holder} now holds.`);
  await task.persist(async () => {
    const live = await locate(kind, id, task, meta);
    if (live === undefined) return;
    // `up --replace` never calls diff, so this is the first sign that a replacement is meant.
    const successor = claims.inputsOf(keyOf(meta.urn));
    const problem = successor && kind.replacementProblem?.(live, successor);
    if (problem) throw new CloudError("invalid", `${problem.field} ${problem.reason}`);
    await unlessGone(kind.remove(live, task));
  });
}
