import { customJobKind, jobGuard } from "./custom-job";

export const vertexKinds = [customJobKind, jobGuard];
