/** Submitting a job exactly once, waiting for it, and getting rid of it. */
import { CloudError, isClass, unlessGone } from "../core/errors";
import { digest, wasRetained } from "../core/ownership";
import type { Task, Verdict } from "../core/task";
import { throttled } from "../core/throttle";
import { explainStatus } from "../google/errors";
import { INPUTS_LABEL, marked, marksIn, OWNER_LABEL } from "../google/labels";
import type { JobSpec } from "./fields";
import { hasEnded, type Job, Jobs } from "./jobs";

const sortedKeys = (_key: string, value: unknown): unknown =>
  typeof value === "object" && value !== null && !Array.isArray(value)
    ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1)))
    : value;

/** Tells a job that an earlier attempt submitted for these inputs from one for other inputs. */
export function inputsMark({ waitUntil, ...inputs }: JobSpec, { meta }: Task): string {
  return digest(meta.owner, JSON.stringify(inputs, sortedKeys));
}

function watchJob<T>(
  task: Task,
  name: string,
  judge: (job: Job | undefined) => Verdict<T>,
): Promise<T> {
  const jobs = Jobs.around(task.run, name);
  return task.waitFor(
    async (listed: Job[]) => judge(await jobs.among(listed, name)),
    (interval) => jobs.watcher(digest(task.meta.stack)).next(interval),
  );
}

/**
 * Lists our jobs until one is `awaited`, or until a list must show all that there was `since` then.
 * The runs of other inputs that retainOnDelete has kept are left out.
 */
async function ourJobs(
  jobs: Jobs,
  mark: string,
  since: number,
  awaited: (job: Job) => boolean,
  task: Task,
): Promise<Job[]> {
  const concernsUs = ({ labels }: Job): boolean =>
    labels?.[INPUTS_LABEL] === mark || !(task.meta.retain || wasRetained(marksIn(labels)));
  for (;;) {
    const complete = Date.now() >= since + task.run.pace.listLag;
    const ours = (await jobs.labelled(OWNER_LABEL, task.meta.owner)).filter(concernsUs);
    if (complete || ours.some(awaited)) return ours;
    task.progress("making sure that the job runs only once");
    await task.run.sleep(task.run.pace.poll);
  }
}

export function findJobs(jobs: Jobs, spec: JobSpec, task: Task): Promise<Job[]> {
  const mark = inputsMark(spec, task);
  return ourJobs(
    jobs,
    mark,
    task.uncertainSince ?? 0,
    ({ labels }) => labels?.[INPUTS_LABEL] === mark,
    task,
  );
}

export async function submitJob(jobs: Jobs, spec: JobSpec, task: Task): Promise<Job> {
  const mark = inputsMark(spec, task);
  const workerPoolSpecs = spec.jobSpec.workerPoolSpecs.map((pool) =>
    pool.machineSpec ? { ...pool, replicaCount: String(pool.replicaCount ?? 1) } : pool,
  );
  const body = {
    displayName: spec.displayName ?? spec.name,
    jobSpec: { ...spec.jobSpec, workerPoolSpecs },
    labels: { ...marked(spec.labels, task.meta), [INPUTS_LABEL]: mark },
    encryptionSpec: spec.encryptionSpec,
  };
  const job = task.saw(await throttled(task, () => jobs.submit(body)));

  // A run killed just before this one may have left a job that no list showed yet. Once the list
  // shows ours, it shows every older one too.
  const listed = await ourJobs(jobs, mark, Date.now(), ({ name }) => name === job.name, task);
  const others = listed.filter(({ name }) => name !== job.name);
  const existing = (await Promise.all(others.map(({ name }) => jobs.get(name)))).filter(
    (one) => one !== undefined,
  );
  const kept = existing.find(({ labels }) => labels?.[INPUTS_LABEL] === mark) ?? job;
  for (const surplus of [job, ...existing].filter((one) => one !== kept))
    await removeJob(surplus, task);
  return task.saw(kept);
}

export async function removeJob(job: Job, task: Task): Promise<void> {
  const { api } = Jobs.around(task.run, job.name);
  if (!hasEnded(job.state)) {
    if (job.state !== "JOB_STATE_CANCELLING") {
      await api
        .send("POST", job.name, { verb: "cancel", body: {} })
        .catch(async (error: unknown) => {
          // The job may have ended by itself since it was read.
          if (!isClass(error, "invalid") || !hasEnded((await api.get<Job>(job.name))?.state))
            throw error;
        });
    }
    await watchJob(task, job.name, (now) =>
      now && !hasEnded(now.state) ? { waiting: now.state ?? "" } : { done: now },
    );
  }
  const started = await unlessGone(api.send("DELETE", job.name));
  const error = await task.waitFor(async () => {
    const operation =
      !started || started.done ? started : await api.get<typeof started>(started.name);
    return operation && !operation.done ? { waiting: "being deleted" } : { done: operation?.error };
  });
  if (error) throw explainStatus(error, false);
}

export async function awaitJob(job: Job, { waitUntil }: JobSpec, task: Task): Promise<Job> {
  if (waitUntil === "SUBMITTED") return job;
  const isOver = ({ state }: Job): boolean =>
    hasEnded(state) || (waitUntil === "RUNNING" && state === "JOB_STATE_RUNNING");
  const last = isOver(job)
    ? job
    : await watchJob(task, job.name, (now) =>
        now && !isOver(task.saw(now)) ? { waiting: now.state ?? "" } : { done: now },
      );
  if (last?.state === "JOB_STATE_SUCCEEDED" || last?.state === "JOB_STATE_RUNNING") return last;
  throw disappointment(last);
}

/** Why a wait for this job cannot be met. Undefined stands for a job that was deleted. */
export function disappointment(last: Job | undefined): CloudError {
  const ending = last
    ? `it ended as ${last.state}${last.error?.message ? `: ${last.error.message}` : ""}`
    : "it was deleted elsewhere";
  return new CloudError(
    "failed",
    `${ending}. It is not submitted again. To run it again, change its inputs or its triggers; to go on without it, set waitUntil to SUBMITTED.`,
  );
}
