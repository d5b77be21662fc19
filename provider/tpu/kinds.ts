import { tpuGuard } from "./guard";
import { nodeKind } from "./node";
import { queuedResourceKind } from "./queued-resource";
import { vmKind } from "./vm";

export const tpuKinds = [nodeKind, vmKind, queuedResourceKind, tpuGuard];
