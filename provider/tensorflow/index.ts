export type { StepId, WorkerHost } from "./fields";
export type { StepLogs, TransferRecord } from "./records";
export { clearLogs, type ClearLogsArgs, fetchStepLogs, type FetchStepLogsArgs } from "./step-logs";
export { WorkerLogging, type WorkerLoggingArgs, type WorkerLoggingState } from "./worker-logging";
