// The whole stack is in its config file: Pulumi.demo.yaml, at the repository's root.
import { fromConfig } from "pulumi-accelerators";

const { tpuNodes, tpuVms, deviceProfiles } = fromConfig();

export const hosts = Object.fromEntries(
  Object.entries({ ...tpuNodes, ...tpuVms }).map(([name, tpu]) => [
    name,
    tpu.hosts.apply((workers) => workers.map((worker) => worker.internalIp)),
  ]),
);

export const profiles = Object.values(deviceProfiles).map((profile) => profile.name);
