import * as pulumi from "@pulumi/pulumi";
import { tpu } from "pulumi-accelerators";

// `up` returns once the requests are queued. `up --refresh` asks again for any that were preempted.
const fleet = new tpu.Fleet("sweep", {
  size: new pulumi.Config().getNumber("size") ?? 4,
  zones: ["us-central1-a", "europe-west4-b"],
  spot: true,
  node: {
    acceleratorType: "v5litepod-8",
    runtimeVersion: "v2-alpha-tpuv5-lite",
    labels: { team: "research" },
    metadata: { "startup-script": 'pip install "jax[tpu]"' },
  },
});

export const members = fleet.members;
