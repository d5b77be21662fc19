/**
 * A custom job's life. Recorded or documented: it starts PENDING, cancelling takes time and leaves
 * error code 1, and a timeout cancels it. Inferred: that cancelling a finished job fails.
 */
import { type Cloud, timeNow } from "../google/cloud";
import { ApiError, INTERNAL_ERROR, lookUp, type Status, status } from "../google/errors";
import { schedule, unschedule } from "../google/timeline";
import { logState } from "./job-log";
import { timeoutMs } from "./job-spec";
import type { CustomJob } from "./records";

export const FINAL_STATES = ["SUCCEEDED", "FAILED", "CANCELLED", "EXPIRED", "PARTIALLY_SUCCEEDED"];
const STEPS_IN_A_RUN = 5;
const USUAL_ERRORS: Record<string, Status | undefined> = {
  JOB_STATE_CANCELLED: status("CANCELLED", "CANCELED"),
  JOB_STATE_FAILED: INTERNAL_ERROR,
};

export function hasEnded(job: CustomJob): boolean {
  return FINAL_STATES.includes(job.state.replace("JOB_STATE_", ""));
}

function moveTo(
  cloud: Cloud,
  name: string,
  state: string,
  fields: Partial<CustomJob> = {},
): CustomJob {
  unschedule(cloud, name);
  const { job } = lookUp(cloud.state.jobs, name);
  Object.assign(job, { state, updateTime: timeNow(cloud), ...fields });
  logState(cloud, name);
  return job;
}

export function startJob(cloud: Cloud, name: string): void {
  const { failure } = lookUp(cloud.state.jobs, name);
  if (failure) return endJob(cloud, name, "JOB_STATE_FAILED", failure);
  const job = moveTo(cloud, name, "JOB_STATE_RUNNING");
  job.startTime = job.updateTime;
  scheduleEnd(cloud, name);
}

/** Sets when a running job ends, by the present `jobMs` and its own timeout. */
export function scheduleEnd(cloud: Cloud, name: string): void {
  const { job, pinned } = lookUp(cloud.state.jobs, name);
  if (pinned || job.state !== "JOB_STATE_RUNNING" || !job.startTime) return;
  const { jobMs = STEPS_IN_A_RUN * cloud.settings.operationMs } = cloud.state;
  const started = Date.parse(job.startTime);
  const timeout = timeoutMs(job.jobSpec);
  unschedule(cloud, name);
  if (jobMs !== null && jobMs <= timeout) schedule(cloud, "jobSucceeds", name, started + jobMs);
  else schedule(cloud, "jobTimesOut", name, started + timeout);
}

export function cancelJob(cloud: Cloud, name: string): void {
  const { job } = lookUp(cloud.state.jobs, name);
  if (hasEnded(job)) {
    throw new ApiError("FAILED_PRECONDITION", `A job in ${job.state} cannot be cancelled.`);
  }
  if (job.state === "JOB_STATE_CANCELLING") return;
  moveTo(cloud, name, "JOB_STATE_CANCELLING");
  schedule(cloud, "jobCancels", name);
}

export function endJob(cloud: Cloud, name: string, state: string, error?: Status): void {
  const job = moveTo(cloud, name, state, { error: error ?? USUAL_ERRORS[state] });
  job.endTime = job.updateTime;
}

export function removeJob(cloud: Cloud, name: string): void {
  unschedule(cloud, name);
  delete cloud.state.jobs[name];
}
