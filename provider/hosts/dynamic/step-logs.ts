import * as pulumi from "@pulumi/pulumi";
import { messageOf } from "../../run/errors";
import { object } from "../../schema/fields";
import { checked } from "../../schema/parse";
import { type StepId, stepIdsField, type WorkerHost, workersField } from "../../tensorflow/fields";
import { recordFields, type StepLogs, takeRecords } from "../../tensorflow/records";

const fetchFields = object({ workers: workersField, stepIds: stepIdsField.required() });

// Written out, since Pulumi's `Unwrap` would drop `bigint` from the fields' own types.
export interface FetchStepLogsArgs {
  /** Each worker as `host:port`, or a TPU's `hosts`. A record is kept by the receiver. */
  workers: (string | WorkerHost)[];
  /** The steps to fetch, as text or `bigint`. */
  stepIds: StepId[];
}

export interface ClearLogsArgs {
  /** Each worker as `host:port`, or a TPU's `hosts`. */
  workers: (string | WorkerHost)[];
  /** The steps to clear, as text or `bigint`. Every step if left out. */
  stepIds?: StepId[];
}

/**
 * Takes the records of some steps, which the workers then forget. It fails only if every worker
 * does. A preview checks the arguments, calls nothing and gets no records.
 */
export function fetchStepLogs(args: FetchStepLogsArgs): Promise<StepLogs> {
  return reportedAs("fetchStepLogs", async () => {
    const { workers, stepIds } = checked(fetchFields, args);
    if (pulumi.runtime.isDryRun()) return { records: [], failures: [] };
    const logs = await takeRecords(workers, stepIds);
    if (logs.failures.length === workers.length) throwFailures(logs);
    return logs;
  });
}

/** Drops records, and leaves logging as it is. A preview checks the arguments and calls nothing. */
export function clearLogs(args: ClearLogsArgs): Promise<void> {
  return reportedAs("clearLogs", async () => {
    const { workers, stepIds } = checked(recordFields, args);
    if (!pulumi.runtime.isDryRun()) throwFailures(await takeRecords(workers, stepIds));
  });
}

function throwFailures({ failures }: StepLogs): void {
  if (failures.length > 0) throw new Error(failures.map(({ message }) => message).join("\n"));
}

function reportedAs<T>(name: string, work: () => Promise<T>): Promise<T> {
  return work().catch((error: unknown) => {
    throw new pulumi.RunError(`${name} failed: ${messageOf(error)}`);
  });
}
