import { acceleratorRequestKind } from "../../provider/cyborg/accelerator-request";
import { bitstreamKind } from "../../provider/cyborg/bitstream";
import { deviceProfileKind } from "../../provider/cyborg/device-profile";
import { deviceStatusKind } from "../../provider/cyborg/device-status";
import { type Declared, ref } from "../support/stack";

export const profile = (args: object = {}): Declared => ({
  kind: deviceProfileKind,
  args: { groups: [{ "resources:FPGA": 2 }], ...args },
});

/** The requests of the resource called `profile`. */
export const request = (args: object = {}): Declared => ({
  kind: acceleratorRequestKind,
  args: { deviceProfileName: ref("profile", "name"), ...args },
});

export const deviceStatus = (deviceUuid: string, enabled: unknown): Declared => ({
  kind: deviceStatusKind,
  args: { deviceUuid, enabled },
});

export const bitstream = (deployableUuid: string, imageUuid: string): Declared => ({
  kind: bitstreamKind,
  args: { deployableUuid, imageUuid },
});
