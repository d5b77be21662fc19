/** What the stub in state loads. Its name and `load` are fixed, since users' state holds them. */
import type { dynamic } from "@pulumi/pulumi";
import { hosted } from "./hosts/dynamic/process";
import type { Kind } from "./lifecycle/kind";

/* eslint-disable @typescript-eslint/no-require-imports -- a stack loads only the modules that it uses */
const MODULES: Record<string, () => Kind[]> = {
  tpu: () => require("./tpu/kinds").tpuKinds,
  vertex: () => require("./vertex/kinds").vertexKinds,
  cyborg: () => require("./cyborg/kinds").cyborgKinds,
  tensorflow: () => require("./tensorflow/kinds").tensorflowKinds,
};
/* eslint-enable @typescript-eslint/no-require-imports */

/** The provider for a type such as `tpu:Vm`. */
export function load(type: string): dynamic.ResourceProvider {
  const kind = MODULES[type.split(":")[0] ?? ""]?.().find((one) => one.type === type);
  if (kind) return hosted(kind);
  throw new Error(
    `This release of pulumi-accelerators has no resource ${type}. Upgrade the package.`,
  );
}
