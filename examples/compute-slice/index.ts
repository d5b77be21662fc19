import { tpu } from "pulumi-accelerators";

const slice = new tpu.Slice("train", {
  acceleratorType: "v6e-16",
  // A slice of several hosts waits without end, so it is given ten minutes in the first zone.
  zones: ["us-east5-a", "europe-west4-a"],
  moveAfter: "10m",
  spot: true,
  // Without an address of its own, a worker needs Cloud NAT to reach PyPI.
  networkConfig: { enableExternalIps: true },
  // The default scopes cannot write checkpoints to Cloud Storage.
  serviceAccount: { scope: ["cloud-platform"] },
  labels: { team: "research" },
});

export const zone = slice.zone;
export const workers = slice.hosts;
