/** The package's `tensorflow` namespace. */
import {
  type WorkerLoggingArgs,
  workerLoggingKind,
  type WorkerLoggingState,
} from "../../tensorflow/worker-logging";
import { resourceClass } from "./resource";

export type { StepId, WorkerHost } from "../../tensorflow/fields";
export type { StepLogs, TransferRecord } from "../../tensorflow/records";
export { clearLogs, type ClearLogsArgs, fetchStepLogs, type FetchStepLogsArgs } from "./step-logs";
export type { WorkerLoggingArgs, WorkerLoggingState } from "../../tensorflow/worker-logging";

/** Keeps RPC logging on for TensorFlow workers. Deleting it turns logging off. */
export class WorkerLogging extends resourceClass<WorkerLoggingArgs, WorkerLoggingState>(
  workerLoggingKind,
) {}
