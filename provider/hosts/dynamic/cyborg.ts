export {
  AcceleratorRequest,
  type AcceleratorRequestArgs,
  type AcceleratorRequestState,
  type RequestStatus,
} from "../../cyborg/accelerator-request";
export type { BatchState, Binding } from "../../cyborg/binding";
export { Bitstream, type BitstreamArgs, type BitstreamState } from "../../cyborg/bitstream";
export { DeviceProfile, type DeviceProfileArgs, type DeviceProfileState } from "../../cyborg/device-profile";
export { DeviceStatus, type DeviceStatusArgs, type DeviceStatusState } from "../../cyborg/device-status";
export * from "../../cyborg/lookups";
export type {
  AcceleratorRequestInfo,
  AttributeInfo,
  DeployableInfo,
  DeviceInfo,
  DeviceProfileInfo,
  RequestState,
} from "../../cyborg/records";
