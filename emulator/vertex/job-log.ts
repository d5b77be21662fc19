/** What the service itself writes to a job's log. The wording is the emulator's own. */
import type { Cloud } from "../google/cloud";
import { lookUp } from "../google/errors";
import { writeJobLog } from "../logging/entries";

const MESSAGES = new Map([
  ["JOB_STATE_PENDING", "Waiting for the job to be provisioned."],
  ["JOB_STATE_RUNNING", "Job is running."],
  ["JOB_STATE_CANCELLING", "Job is being cancelled."],
  ["JOB_STATE_CANCELLED", "Job was cancelled."],
  ["JOB_STATE_SUCCEEDED", "Job completed successfully."],
]);

/** Notes the state that the job has just entered. */
export function logState(cloud: Cloud, name: string): void {
  const { state, error } = lookUp(cloud.state.jobs, name).job;
  const failed = state === "JOB_STATE_FAILED";
  const message = failed
    ? `Job failed${error ? `: ${error.message}` : "."}`
    : (MESSAGES.get(state) ?? `Job is in ${state}.`);
  writeJobLog(cloud, name, message, { task: "service", severity: failed ? "ERROR" : "INFO" });
}
