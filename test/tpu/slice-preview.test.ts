import assert from "node:assert/strict";
import { ONE_HOST, slice, slicePool, V5E } from "../support/declare";
import { useStack } from "../support/emulator";

const FLEX = { provisioningModel: "FLEX_START" };
const BY_MACHINE = { acceleratorType: undefined };

const REFUSED: [object, RegExp][] = [
  [{ acceleratorType: "v5litepod-8" }, /acceleratorType is v5e.*tpu\.Vm or tpu\.QueuedResource/],
  [{ acceleratorType: "v5e-8" }, /acceleratorType is v5e/],
  [{ acceleratorType: "v4-8" }, /acceleratorType is v4/],
  [{ ...BY_MACHINE, machineType: "ct5lp-hightpu-4t" }, /machineType is v5e/],
  [{ sliceCount: 2 }, /sliceCount.*no multislice.*tpu\.QueuedResource/],
  [{ runtimeVersion: "v2-alpha-tpuv5" }, /runtimeVersion.*imageFamily/],
  [{ acceleratorType: "v7x-16" }, /is written "tpu7x-16"/],
  [{ acceleratorType: "v9-16" }, /give machineType and topology/],
  [{ acceleratorType: "v6e-12" }, /no usual topology.*v6e-16/],
  [{ acceleratorType: "v5p-12" }, /acceleratorType/],
  [BY_MACHINE, /acceleratorType is required/],
  [{ topology: "2x2x4" }, /topology has 16 chips, and v5p-16 has 8/],
  [{ topology: "2x4" }, /topology must have 3 dimensions/],
  [{ hostCount: 3 }, /hostCount must be 2/],
  [{ acceleratorType: "v6e-16", machineType: "ct6e-standard-8t" }, /machineType is for one host/],
  [{ ...BY_MACHINE, machineType: "tpu8x-standard-4t" }, /imageFamily is required/],
  [FLEX, /maxRunDuration must be from 10m to 7d/],
  [{ ...FLEX, runDuration: { maxRunDuration: "8d" } }, /maxRunDuration must be/],
  [{ spot: true, runDuration: { maxRunDuration: "1h" } }, /cannot be set on a spot slice/],
  [{ spot: true, provisioningModel: "STANDARD" }, /spot is true/],
  [{ spot: true, reservationName: "r" }, /reservationName cannot be combined with spot/],
  [{ reservationName: "-" }, /must name a reservation/],
  [{ ...ONE_HOST, requestValidForDuration: "1h" }, /only for one flex-start host/],
  [{ metadata: { "tpu-env": "x" } }, /metadata.tpu-env is set by Google/],
  [{ deletionProtection: true }, /only for one host/],
  [{ name: "Train_1" }, /name must be/],
  [{ zone: "us-west4-a" }, /us-west4-a does not offer ct5p-hightpu-4t/],
];

const REFUSED_IN_POOLS: [object, RegExp][] = [
  [{ node: V5E }, /slice cannot be combined with node/],
  [{ spot: true }, /spot is also given as slice.spot/],
  [{ sliceCount: 2 }, /sliceCount is for the TPU API/],
  [{ slice: { acceleratorType: "v5litepod-8" } }, /slice.acceleratorType is v5e/],
  [{ slice: { runtimeVersion: "x" } }, /slice.runtimeVersion.*imageFamily/],
  [
    { slice: { ...ONE_HOST, dataDisks: [{ sourceDisk: "d" }] } },
    /slice.dataDisks\[0\] is writable/,
  ],
  [{ zones: ["us-west4-a"] }, /zones will not do/],
];

describe("preview of a slice", () => {
  const world = useStack();

  for (const [args, message] of REFUSED)
    it(`refuses ${JSON.stringify(args)}`, () =>
      assert.rejects(world.stack.preview({ a: slice(args) }), message));

  for (const [args, message] of REFUSED_IN_POOLS)
    it(`refuses a pool with ${JSON.stringify(args)}`, () =>
      assert.rejects(world.stack.preview({ a: slicePool(args) }), message));

  it("only warns of what the service may well accept", async () => {
    const { stack } = world;
    const doubtful = { provisioningModel: "STANDARD", reservationName: "r", topology: "1x2x4" };
    assert.deepEqual(await stack.preview({ a: slice(doubtful) }), { a: "create" });
    assert.match(stack.warnings(), /topology is not one that Google lists[^]*is STANDARD/);
  });
});
