import type { Kind } from "../lifecycle/kind";
import { workerLoggingKind } from "./worker-logging";

export const tensorflowKinds: Kind[] = [workerLoggingKind];
