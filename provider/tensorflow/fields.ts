import * as z from "zod";
import { list, value, valuesOf } from "../schema/fields";

/** One entry of a TPU's `hosts` output. */
export interface WorkerHost {
  /** The worker's address. */
  internalIp: string;
  /** 8470 if left out. */
  port?: number;
}

/** A signed 64-bit integer. Real ones are too large for a `number`, so give text or a `bigint`. */
export type StepId = string | bigint | number;

const TPU_WORKER_PORT = 8470;
const ADDRESS = /^(?:grpc:\/\/)?(\w[\w.-]*|\[[\da-f:.]+\]):([1-9]\d{0,4})$/;

function toAddress(input: unknown, context: z.RefinementCtx): string {
  const entry = valuesOf(input);
  // Pulumi's Python SDK leaves these keys in snake_case.
  const ip = entry.internalIp ?? entry.internal_ip;
  const given = typeof ip === "string" ? `${ip}:${entry.port ?? TPU_WORKER_PORT}` : input;
  const [, host, port] = ADDRESS.exec(String(given).trim().toLowerCase()) ?? [];
  if (host && Number(port) <= 65535) return `${host}:${port}`;
  context.addIssue(
    `must be host:port, such as 10.0.0.2:8470, or an entry of a TPU's hosts, not ${JSON.stringify(given)}.`,
  );
  return z.NEVER;
}

function toStepId(input: unknown, context: z.RefinementCtx): string {
  const digits = String(input).trim();
  if (Number.isInteger(input) && !Number.isSafeInteger(input)) {
    context.addIssue(
      `arrived as the number ${digits}, which may have lost digits. Give it as text or as a bigint.`,
    );
  } else if (/^-?\d+$/.test(digits) && BigInt.asIntN(64, BigInt(digits)) === BigInt(digits)) {
    return BigInt(digits).toString();
  } else {
    context.addIssue(`must be a whole number from -2^63 to 2^63-1, not "${digits}".`);
  }
  return z.NEVER;
}

export const workersField = list(
  value<string, string | WorkerHost>(z.unknown().transform(toAddress)),
)
  .checked((workers) => {
    const repeated = workers.find((worker, index) => workers.indexOf(worker) !== index);
    return repeated && `lists ${repeated} twice. Remove one of them.`;
  })
  .required();

// A worker takes a request without ids as a disable, so an empty list must never be sent.
export const stepIdsField = list(value<string, StepId>(z.unknown().transform(toStepId))).checked(
  (ids) => (ids.length === 0 ? "is empty. Give at least one step id." : undefined),
);
