/** Google's error envelope, and the refusals that TPU and Vertex AI share. */
import type { JsonObject } from "../json";

/** The rpc code and HTTP status of each error. Of those that share a status, the usual one is first. */
const CODES = {
  CANCELLED: { rpc: 1, http: 499 },
  INVALID_ARGUMENT: { rpc: 3, http: 400 },
  DEADLINE_EXCEEDED: { rpc: 4, http: 504 },
  NOT_FOUND: { rpc: 5, http: 404 },
  ALREADY_EXISTS: { rpc: 6, http: 409 },
  PERMISSION_DENIED: { rpc: 7, http: 403 },
  RESOURCE_EXHAUSTED: { rpc: 8, http: 429 },
  FAILED_PRECONDITION: { rpc: 9, http: 400 },
  ABORTED: { rpc: 10, http: 409 },
  UNIMPLEMENTED: { rpc: 12, http: 501 },
  INTERNAL: { rpc: 13, http: 500 },
  UNAVAILABLE: { rpc: 14, http: 503 },
  UNAUTHENTICATED: { rpc: 16, http: 401 },
} as const;

type Code = keyof typeof CODES;

/** An error inside an operation, a queued resource or a job. */
export interface Status {
  code: number;
  message: string;
}

export function status(code: Code, message: string): Status {
  return { code: CODES[code].rpc, message };
}

export const INTERNAL_ERROR = status("INTERNAL", "an internal error has occurred");

/** A refusal that arrives at once, as the HTTP reply. */
export class ApiError extends Error {
  constructor(
    readonly code: Code,
    message: string,
    readonly details?: JsonObject[],
  ) {
    super(message);
  }

  toResponse(): Response {
    const { code, message, details } = this;
    const { http } = CODES[code];
    return Response.json(
      { error: { code: http, message, status: code, details } },
      { status: http },
    );
  }
}

export function errorBodyForHttpStatus(http: number, message: string): JsonObject {
  const name = Object.entries(CODES).find(([, code]) => code.http === http)?.[0];
  return { error: { code: http, message, status: name ?? "UNKNOWN" } };
}

export function typed(type: string, fields: object = {}): JsonObject {
  return { "@type": `type.googleapis.com/google.${type}`, ...fields };
}

export function invalid(message: string): ApiError {
  return new ApiError("INVALID_ARGUMENT", message);
}

export function notFound(name: string): ApiError {
  return new ApiError("NOT_FOUND", `Resource '${name}' was not found`);
}

export function alreadyExists(name: string): ApiError {
  return new ApiError("ALREADY_EXISTS", `Resource '${name}' already exists`, [
    typed("rpc.ResourceInfo", { resourceName: name }),
  ]);
}

export function busy(name: string): ApiError {
  return new ApiError("ABORTED", `unable to queue the operation: '${name}' has one under way`);
}

export function lookUp<T>(objects: Record<string, T>, name: string): T {
  const found = objects[name];
  if (!found) throw notFound(name);
  return found;
}
