export type { AcceleratorType, SoftwareVersion } from "./catalogue";
export { Fleet, type FleetArgs, type FleetMember } from "./fleet";
export * from "./lookups";
export { Node, type NodeArgs, type NodeState } from "./node";
export type { Host, NetworkEndpoint, Symptom } from "./nodes";
export { QueuedResource, type QueuedResourceState } from "./queued-resource";
export type { QueuedResourceArgs } from "./request-fields";
export type { Slice } from "./request-mapping";
export { type UpcomingMaintenance, Vm, type VmArgs, type VmState } from "./vm";
