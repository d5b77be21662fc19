import { tpu } from "pulumi-accelerators";

// If the wait times out, the request keeps its place in the queue and the next `up` resumes.
const pretrain = new tpu.QueuedResource(
  "pretrain",
  {
    zone: "us-east5-a",
    sliceCount: 4,
    node: { acceleratorType: "v6e-16", runtimeVersion: "v2-alpha-tpuv6e" },
    queueingPolicy: { validUntilDuration: "12h" },
  },
  { customTimeouts: { create: "6h" } },
);

export const coordinator = pretrain.hosts.apply(([first]) => first?.internalIp);
export const slices = pretrain.slices;
