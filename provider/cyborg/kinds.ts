import type { Kind } from "../lifecycle/kind";
import { acceleratorRequestKind } from "./accelerator-request";
import { bitstreamKind } from "./bitstream";
import { deviceProfileKind } from "./device-profile";
import { deviceStatusKind } from "./device-status";

export const cyborgKinds: Kind[] = [
  deviceProfileKind,
  acceleratorRequestKind,
  deviceStatusKind,
  bitstreamKind,
];
