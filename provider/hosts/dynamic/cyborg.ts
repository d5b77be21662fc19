/** The package's `cyborg` namespace. */
import * as lookups from "../../cyborg/lookups";
import {
  type AcceleratorRequestArgs,
  acceleratorRequestKind,
  type AcceleratorRequestState,
} from "../../cyborg/accelerator-request";
import { type BitstreamArgs, bitstreamKind, type BitstreamState } from "../../cyborg/bitstream";
import {
  type DeviceProfileArgs,
  deviceProfileKind,
  type DeviceProfileState,
} from "../../cyborg/device-profile";
import {
  type DeviceStatusArgs,
  deviceStatusKind,
  type DeviceStatusState,
} from "../../cyborg/device-status";
import { lookup } from "./lookup";
import { resourceClass } from "./resource";

export type {
  AcceleratorRequestArgs,
  AcceleratorRequestState,
  RequestStatus,
} from "../../cyborg/accelerator-request";
export type { BatchState, Binding } from "../../cyborg/binding";
export type { BitstreamArgs, BitstreamState } from "../../cyborg/bitstream";
export type { DeviceProfileArgs, DeviceProfileState } from "../../cyborg/device-profile";
export type { DeviceStatusArgs, DeviceStatusState } from "../../cyborg/device-status";
export type {
  AcceleratorRequestInfo,
  AttributeInfo,
  DeployableInfo,
  DeviceInfo,
  DeviceProfileInfo,
  RequestState,
} from "../../cyborg/records";

/**
 * All the requests that one device profile yields, bound to a server or not. For ordinary servers,
 * name the profile in a flavor and leave the requests to Nova: a bind attaches nothing by itself.
 */
export class AcceleratorRequest extends resourceClass<
  AcceleratorRequestArgs,
  AcceleratorRequestState
>(acceleratorRequestKind) {}

/**
 * Programs an FPGA. Cyborg can neither report what is loaded nor unload it, so refresh sees no
 * drift, and deleting this resource leaves the FPGA as it is.
 */
export class Bitstream extends resourceClass<BitstreamArgs, BitstreamState>(bitstreamKind) {}

/** A named set of accelerators, which a Nova flavor or an `AcceleratorRequest` asks for. Any change replaces it. */
export class DeviceProfile extends resourceClass<DeviceProfileArgs, DeviceProfileState>(
  deviceProfileKind,
) {}

/** Keeps a device enabled or disabled. Deleting it puts the device back as it was found. */
export class DeviceStatus extends resourceClass<DeviceStatusArgs, DeviceStatusState>(
  deviceStatusKind,
) {}

/** The physical devices that the agents report, by host. */
export const [getDevices, getDevicesOutput] = lookup(lookups.getDevices);

/** The parts of devices that can be allocated, by name. */
export const [getDeployables, getDeployablesOutput] = lookup(lookups.getDeployables);

/** The attributes of deployables, by deployable and key. Needs Cyborg 10 or later. */
export const [getAttributes, getAttributesOutput] = lookup(lookups.getAttributes);

/** Device profiles, by name. */
export const [getDeviceProfiles, getDeviceProfilesOutput] = lookup(lookups.getDeviceProfiles);

/** One device profile. It is an error if there is none. */
export const [getDeviceProfile, getDeviceProfileOutput] = lookup(lookups.getDeviceProfile);

/** The accelerator requests that the caller may see, oldest first. */
export const [getAcceleratorRequests, getAcceleratorRequestsOutput] = lookup(
  lookups.getAcceleratorRequests,
);
