import type { Kind } from "../core/kind";
import { workerLoggingKind } from "./worker-logging";

export const tensorflowKinds: Kind[] = [workerLoggingKind];
