export {
  AcceleratorRequest,
  type AcceleratorRequestArgs,
  type AcceleratorRequestState,
  type RequestStatus,
} from "./accelerator-request";
export type { BatchState, Binding } from "./binding";
export { Bitstream, type BitstreamArgs, type BitstreamState } from "./bitstream";
export { DeviceProfile, type DeviceProfileArgs, type DeviceProfileState } from "./device-profile";
export { DeviceStatus, type DeviceStatusArgs, type DeviceStatusState } from "./device-status";
export * from "./lookups";
export type {
  AcceleratorRequestInfo,
  AttributeInfo,
  DeployableInfo,
  DeviceInfo,
  DeviceProfileInfo,
  RequestState,
} from "./records";
