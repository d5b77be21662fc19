export type { StepId, WorkerHost } from "../../tensorflow/fields";
export type { StepLogs, TransferRecord } from "../../tensorflow/records";
export { clearLogs, type ClearLogsArgs, fetchStepLogs, type FetchStepLogsArgs } from "./step-logs";
export { WorkerLogging, type WorkerLoggingArgs, type WorkerLoggingState } from "../../tensorflow/worker-logging";
