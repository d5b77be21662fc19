import { tpuGuard } from "./guard";
import { nodeKind } from "./legacy-node";
import { queuedResourceKind } from "./queued-resource/kind";
import { vmKind } from "./vm";

export const tpuKinds = [nodeKind, vmKind, queuedResourceKind, tpuGuard];
