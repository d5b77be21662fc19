/** Slices to declare, or to make by hand as gcloud would. */
import type { Emulator } from "../../emulator";
import { queuedResourceKind } from "../../provider/tpu/queued-resource/kind";
import { vmKind } from "../../provider/tpu/vm";
import { customJobKind } from "../../provider/vertex/custom-job";
import { V5E } from "../support/declare";
import { byHand } from "../support/emulator";
import { PROJECT, ZONE } from "../support/stack";

export const OTHER_ZONE = "us-west4-a";
export const SLICE = V5E;
export const SPOT_SLICE = { ...SLICE, schedulingConfig: { spot: true } };

export const vm = (name: string, args: object = {}) => ({
  kind: vmKind,
  args: { name, ...SPOT_SLICE, ...args },
});

export const request = (name: string, args: object = {}) => ({
  kind: queuedResourceKind,
  args: { name, spot: true, node: SLICE, ...args },
});

const pool = {
  machineSpec: { machineType: "n1-standard-8" },
  containerSpec: { imageUri: "image" },
};
export const job = (name: string) => ({
  kind: customJobKind,
  args: { name, jobSpec: { workerPoolSpecs: [pool] } },
});

const parent = (zone: string) => `projects/${PROJECT}/locations/${zone}`;

export function handMadeNode(
  emulator: Emulator,
  name: string,
  node: object = SLICE,
  { zone = ZONE, version = "v2" } = {},
) {
  return byHand(emulator, "POST", `${version}/${parent(zone)}/nodes?nodeId=${name}`, node);
}

export function handMadeRequest(
  emulator: Emulator,
  name: string,
  {
    zone = ZONE,
    version = "v2",
    spec = { nodeId: name } as object,
    node = SLICE as object,
    fields = {},
  } = {},
) {
  const path = `${version}/${parent(zone)}/queuedResources?queuedResourceId=${name}`;
  const tpu = { nodeSpec: [{ parent: parent(zone), ...spec, node }] };
  return byHand(emulator, "POST", path, { tpu, ...fields });
}

export function countIn(emulator: Emulator, state: string) {
  return emulator.queuedResources().filter((request) => request.state.state === state).length;
}

/** The short names that `writes` touched, each once. */
export function touched(writes: string[]) {
  const names = writes.map(
    (write) => /(?:Id=|(?:nodes|queuedResources)\/)([^?&:]+)/.exec(write)![1],
  );
  return [...new Set(names)].sort();
}
