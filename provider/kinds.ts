import { acceleratorRequestKind } from "./cyborg/accelerator-request";
import { bitstreamKind } from "./cyborg/bitstream";
import { deviceProfileKind } from "./cyborg/device-profile";
import { deviceStatusKind } from "./cyborg/device-status";
import type { Kind } from "./lifecycle/kind";
import { workerLoggingKind } from "./tensorflow/worker-logging";
import { tpuGuard } from "./tpu/guard";
import { nodeKind } from "./tpu/legacy-node";
import { tpuPoolKind } from "./tpu/pool/kind";
import { queuedResourceKind } from "./tpu/queued-resource/kind";
import { vmKind } from "./tpu/vm";
import { customJobKind, jobGuard } from "./vertex/custom-job";

/** Every kind of resource. The hosts, `fromConfig()`, the commands and the reference go by this list. */
export const KINDS: Kind[] = [
  nodeKind,
  vmKind,
  queuedResourceKind,
  tpuPoolKind,
  tpuGuard,
  customJobKind,
  jobGuard,
  deviceProfileKind,
  acceleratorRequestKind,
  deviceStatusKind,
  bitstreamKind,
  workerLoggingKind,
];
