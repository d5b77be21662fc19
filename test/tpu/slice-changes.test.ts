import assert from "node:assert/strict";
import { ONE_HOST, slice } from "../support/declare";
import { computeObjects, useStack, writes, writesBeyondLabels } from "../support/emulator";
import { itUnless, NO_SLICE_LABELS } from "../support/readings";
import { metadataOf, pathOf, slicesIn, untilRunning, writeKinds } from "../support/slices";
import { TestStack, ZONE } from "../support/stack";
import { onRequest } from "../faults/arrivals";

describe("a change to a slice", () => {
  const world = useStack({ operationMs: 4 });
  const vms = () => slicesIn(world.emulator).flatMap((one) => one.vms);
  const addMetadata = (vm: any, key: string) =>
    world.emulator.edit(pathOf(vm), {
      metadata: { items: [...vm.metadata.items, { key, value: "theirs" }] },
    });

  it("is made in place on one host, and keeps what others have set", async () => {
    const { emulator, stack } = world;
    const before = { labels: { a: "1", old: "1" }, metadata: { a: "1", old: "1" }, tags: ["a"] };
    await stack.up({ a: slice({ ...ONE_HOST, ...before, dataDisks: [{ sourceDisk: "one" }] }) });
    const [first] = vms();
    addMetadata(first, "ssh-keys");
    emulator.edit(first.name, { labels: { theirs: "1" } });
    const after = {
      labels: { a: "2" },
      metadata: { a: "2" },
      tags: ["b"],
      description: "now",
      networkConfig: { canIpForward: true },
      dataDisks: [{ sourceDisk: "two", mode: "READ_ONLY" }],
    };
    assert.deepEqual(await stack.up({ a: slice({ ...ONE_HOST, ...after }) }), { a: "update" });
    const [now] = vms();
    const { old, ...kept } = metadataOf(first);
    assert.deepEqual(metadataOf(now), { ...kept, a: "2", "ssh-keys": "theirs" });
    assert.deepEqual(
      [now.id, now.labels.a, now.labels.old, now.labels.theirs, now.tags.items],
      [first.id, "2", undefined, "1", ["b"]],
    );
    assert.deepEqual([now.description, now.canIpForward], ["now", true]);
    assert.match(now.disks[1].source, /disks\/two$/);
  });

  it("is written again when a fingerprint has gone stale", async () => {
    const { emulator, stack } = world;
    await stack.up({ a: slice(ONE_HOST) });
    const stop = onRequest(emulator, ({ path }) => {
      if (!path.includes("setMetadata")) return;
      addMetadata(vms()[0], "late");
      stop();
    });
    await stack.up({ a: slice({ ...ONE_HOST, metadata: { a: "1" } }) });
    const { a, late } = metadataOf(vms()[0]);
    assert.deepEqual([a, late], ["1", "theirs"]);
    assert.ok(emulator.requests.some(({ status }) => status === 412));
  });

  it("reaches each of several hosts, and mends one that has drifted", async () => {
    const { emulator, stack } = world;
    await stack.up({ a: slice({ metadata: { script: "1" } }) });
    await stack.up({ a: slice({ metadata: { script: "2" } }) });
    await stack.assertConverged();
    const last = vms().at(-1);
    const items = last.metadata.items.filter(({ key }: any) => key !== "script");
    emulator.edit(last.name, { metadata: { items } });
    await stack.refresh();
    const since = emulator.requests.length;
    await stack.up();
    assert.deepEqual(writeKinds(emulator, since), ["POST setMetadata"]);
    assert.deepEqual(
      vms().map((one) => metadataOf(one).script),
      ["2", "2"],
    );
  });

  it("leaves it running if the service will not label its hosts", async () => {
    const { emulator, stack } = world;
    emulator.setReadings({ sliceLabels: "refused" });
    await stack.up({ a: slice() });
    await assert.rejects(stack.up({ a: slice({ labels: { a: "1" } }) }), /goes on running/);
    await stack.up({ a: slice() });
    assert.ok(!writes(emulator).some((line) => line.startsWith("DELETE")));
  });

  it("keeps a waiting slice's place, and is made once that runs", async () => {
    const { emulator, stack } = world;
    emulator.setCapacity(ZONE, 0);
    await stack.up({ a: slice({ waitUntil: "SUBMITTED" }) });
    const [{ uid }] = slicesIn(emulator) as [any];
    await stack.up({ a: slice({ waitUntil: "SUBMITTED", metadata: { a: "1" } }) });
    emulator.setCapacity(ZONE, undefined);
    await untilRunning(emulator, 1);
    await stack.up();
    assert.deepEqual([stack.outputs("a").uid, metadataOf(vms()[1]).a], [uid, "1"]);
  });

  it("is none when the same is said in other words", async () => {
    const { emulator, stack } = world;
    await stack.up({ a: slice({ spot: true }) });
    const since = emulator.requests.length;
    const respelt = {
      acceleratorType: undefined,
      machineType: "ct5p-hightpu-4t",
      topology: "2x2x2",
      hostCount: 2,
      provisioningModel: "SPOT",
      bootDiskType: "pd-balanced",
      bootDiskSizeGb: 100,
      imageFamily: "ubuntu-accel-2204-amd64-tpu-v5e-v5p-v6e",
      networkConfig: { network: "default", subnetwork: "default", enableExternalIps: false },
      zones: ["europe-west4-b", ZONE],
    };
    await stack.up({ a: slice(respelt) });
    await stack.up({ a: slice({ spot: true }) });
    assert.deepEqual(writes(emulator, since), []);
  });

  it("says what a replacement gives up, and allowReplace refuses it", async () => {
    const { emulator, stack } = world;
    await stack.up({ a: slice({ name: "x" }) });
    const smaller = { name: "x", ...ONE_HOST };
    await assert.rejects(
      stack.preview({ a: slice({ ...smaller, allowReplace: false }) }),
      /allowReplace/,
    );
    assert.deepEqual(await stack.up({ a: slice(smaller) }), { a: "replace" });
    assert.match(stack.warnings(), /8 running chips/);
    assert.deepEqual([emulator.instances().length, emulator.templates()], [1, []]);
  });

  it("to a machine type alone means one host", async () => {
    const { stack } = world;
    await stack.up({ a: slice() });
    const single = slice({ acceleratorType: undefined, machineType: "ct5p-hightpu-4t" });
    assert.deepEqual(await stack.preview({ a: single }), { a: "replace" });
  });

  it("deletes nothing for hardware that the zone lacks", async () => {
    const { stack } = world;
    await stack.up({ a: slice() });
    await assert.rejects(
      stack.preview({ a: slice({ acceleratorType: "tpu7x-16" }) }),
      /us-central1-a does not offer tpu7x-standard-4t/,
    );
  });

  it("is refused a name that another stack's slice has", async () => {
    const { emulator, stack } = world;
    const other = TestStack.on(emulator);
    await other.up({ a: slice({ name: "x" }), b: slice({ name: "y", ...ONE_HOST }) });
    const theirs = computeObjects(emulator);
    await assert.rejects(stack.up({ a: slice({ name: "x" }) }), /adopt/);
    await assert.rejects(stack.up({ b: slice({ name: "y", ...ONE_HOST }) }), /adopt/);
    await stack.up({});
    assert.deepEqual(computeObjects(emulator), theirs);
  });

  for (const size of [ONE_HOST, {}]) {
    const obstacles = size === ONE_HOST ? [] : [NO_SLICE_LABELS];
    itUnless(...obstacles)(
      `hands ${size === ONE_HOST ? "one host" : "several"} over to another stack`,
      async () => {
        const { emulator, stack } = world;
        const giver = TestStack.on(emulator);
        await giver.up({ a: slice({ name: "x", ...size }) });
        const since = emulator.requests.length;
        await stack.up({ b: slice({ name: "x", ...size, adopt: true }) });
        await giver.destroy();
        assert.deepEqual(writesBeyondLabels(emulator, since), []);
        await stack.assertConverged();
        await stack.destroy();
        assert.deepEqual(computeObjects(emulator), []);
      },
    );
  }

  it("keeps a secret out of state once the program has dropped it", async () => {
    const { stack } = world;
    const secrets = [["metadata", "token"]];
    await stack.up({ a: slice({ metadata: { token: "hunter2" } }, { secrets }) });
    await stack.up({ a: slice() });
    await stack.refresh();
    assert.doesNotMatch(JSON.stringify(stack.outputs("a")), /hunter2/);
  });
});
