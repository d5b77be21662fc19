/** The parts of TensorFlow's worker.proto that we use. 64-bit integers are decimal strings. */
import type { Namespace } from "protobufjs";

const PROTO = `
  syntax = "proto3";
  message GetStatusRequest {}
  message GetStatusResponse { repeated Device devices = 1; }
  message Device { fixed64 incarnation = 6; }

  message LoggingRequest {
    bool enable = 1; bool clear = 2; repeated int64 fetch = 3; bool disable = 4;
  }
  message LoggingResponse { repeated Step steps = 1; }
  message Step { int64 id = 1; StepStats stats = 2; }
  message StepStats { repeated DeviceStats devices = 1; }
  message DeviceStats { string name = 1; repeated NodeStats nodes = 2; }
  message NodeStats {
    string name = 1; int64 start = 2; int64 duration = 5; repeated Output outputs = 7; string label = 8;
  }
  message Output { Tensor tensor = 3; }
  message Tensor { Allocation allocation = 4; }
  message Allocation { int64 bytes = 1; }
`;

export interface NodeStats {
  name: string;
  start: string;
  duration: string;
  outputs: { tensor: { allocation: { bytes: string } | null } | null }[];
  label: string;
}

export interface Step {
  id: string;
  stats: { devices: { name: string; nodes: NodeStats[] }[] } | null;
}

export interface Requests {
  GetStatus: Record<string, never>;
  Logging: { enable: true } | { disable: true } | { fetch: string[]; clear?: boolean };
}

export interface Responses {
  GetStatus: { devices: { incarnation: string }[] };
  Logging: { steps: Step[] };
}

export type Method = keyof Requests;

let root: Namespace | undefined;

function schema(): Namespace {
  // eslint-disable-next-line @typescript-eslint/no-require-imports -- loaded by the first call
  const { parse } = require("protobufjs") as typeof import("protobufjs");
  return (root ??= parse(PROTO).root.resolveAll());
}

export function encode<M extends Method>(method: M, request: Requests[M]): Buffer {
  const type = schema().lookupType(`${method}Request`);
  return Buffer.from(type.encode(type.fromObject(request)).finish());
}

export function decode<M extends Method>(method: M, bytes: Buffer): Responses[M] {
  const type = schema().lookupType(`${method}Response`);
  return type.toObject(type.decode(bytes), { longs: String, defaults: true }) as Responses[M];
}
