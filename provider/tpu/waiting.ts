/** Waits are served by a zone's shared list, so polling grows with zones and not with nodes. */
import type { Operation } from "../google/dialect";
import type { Step, WaitResult } from "../run/step";
import type { Named, Snapshot, Store } from "./api";

/** Between them, a zone's waits ask for one operation in this many sweeps, unless they have cause. */
const SWEEPS_PER_OPERATION = 5;

/** Judges the object after each sweep. It is undefined only once a direct read has confirmed that. */
export function watch<T extends Named, Result>(
  step: Step,
  store: Store<T>,
  name: string,
  judge: (object: T | undefined) => WaitResult<Result> | Promise<WaitResult<Result>>,
): Promise<Result> {
  const watcher = store.watcherOf(name);
  return step.waitFor(
    async ({ byName }: Snapshot<T>) => judge(byName.get(name) ?? (await store.get(name))),
    (interval) => watcher.next(interval),
  );
}

export interface Following<T> {
  operation: Operation;
  creating?: boolean;
  /** What the object suggests: the work is `finished`, it is `pending`, or we should `ask` the operation. */
  assess(object: T | undefined): "finished" | "pending" | "ask";
  describe(object: T | undefined): string;
}

/** Waits for an operation on `name`, and returns the object as it then is. */
export async function follow<T extends Named>(
  step: Step,
  store: Store<T>,
  name: string,
  following: Following<T>,
): Promise<T | undefined> {
  const { creating = false, assess, describe } = following;
  let operation: Operation | undefined = following.operation;
  let quietSweeps = 0;
  const judge = async (object: T | undefined): Promise<WaitResult<T | undefined>> => {
    const progress = assess(object);
    if (progress === "finished") return { done: object };
    const due = ++quietSweeps >= SWEEPS_PER_OPERATION * store.watcherOf(name).waiting;
    if (operation && !operation.done && (progress === "ask" || due)) {
      quietSweeps = 0;
      operation = await store.api.poll(operation);
    }
    if (operation && !operation.done) return { waiting: describe(object) };
    return { done: operation?.failure ? undefined : await store.get(name) };
  };
  const result = operation.failure ? undefined : await watch(step, store, name, judge);
  if (operation?.failure) throw operation.failure(creating);
  return result;
}
