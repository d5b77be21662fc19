/** The messages of `tensorflow.WorkerService` that a fake worker speaks, under their own names. */
import { parse } from "protobufjs";

const { root } = parse(`
  syntax = "proto3";
  message GetStatusRequest {}
  message GetStatusResponse { repeated DeviceAttributes device_attributes = 1; }
  message DeviceAttributes {
    string name = 1;
    string device_type = 2;
    int64 memory_limit = 4;
    DeviceLocality locality = 5;
    fixed64 incarnation = 6;
    int64 xla_global_id = 8;
  }
  message DeviceLocality {}
  message LoggingRequest {
    bool enable_rpc_logging = 1;
    bool clear = 2;
    repeated int64 fetch_step_id = 3;
    bool disable_rpc_logging = 4;
  }
  message LoggingResponse { repeated LabeledStepStats step = 1; }
  message LabeledStepStats { int64 step_id = 1; StepStats step_stats = 2; }
  message StepStats { repeated DeviceStepStats dev_stats = 1; }
  message DeviceStepStats { string device = 1; repeated NodeExecStats node_stats = 2; }
  message NodeExecStats {
    string node_name = 1;
    int64 all_start_micros = 2;
    int64 op_end_rel_micros = 4;
    int64 all_end_rel_micros = 5;
    repeated NodeOutput output = 7;
    string timeline_label = 8;
  }
  message NodeOutput { TensorDescription tensor_description = 3; }
  message TensorDescription { AllocationDescription allocation_description = 4; }
  message AllocationDescription { int64 requested_bytes = 1; }
`);

export const METHODS = ["GetStatus", "Logging"] as const;
export type Method = (typeof METHODS)[number];

/** Undefined if the bytes are not such a request. */
export function readRequest(method: Method, bytes: Buffer): object | undefined {
  const type = root.lookupType(`${method}Request`);
  try {
    return type.toObject(type.decode(bytes), { longs: String });
  } catch {
    return undefined;
  }
}

export function writeResponse(method: Method, response: object): Buffer {
  const type = root.lookupType(`${method}Response`);
  return Buffer.from(type.encode(type.fromObject(response)).finish());
}
