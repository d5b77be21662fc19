export type { AcceleratorType, SoftwareVersion } from "../../tpu/catalogue";
export { Fleet, type FleetArgs, type FleetMember } from "./fleet";
export * from "../../tpu/lookups";
export { Node, type NodeArgs, type NodeState } from "../../tpu/legacy-node";
export type { Host, NetworkEndpoint, Symptom } from "../../tpu/node/lifecycle";
export { QueuedResource, type QueuedResourceState } from "../../tpu/queued-resource/kind";
export type { QueuedResourceArgs } from "../../tpu/queued-resource/fields";
export type { Slice } from "../../tpu/queued-resource/mapping";
export { type UpcomingMaintenance, Vm, type VmArgs, type VmState } from "../../tpu/vm";
