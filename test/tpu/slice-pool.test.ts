import assert from "node:assert/strict";
import { onRequest } from "../faults/arrivals";
import { ONE_HOST, OTHER_ZONE, pool, slice, slicePool, TWO_HOSTS } from "../support/declare";
import { computeObjects, letListsCatchUp, useStack, writesBeyondLabels } from "../support/emulator";
import { itUnless, NO_SLICE_LABELS } from "../support/readings";
import { metadataOf, runningIn, slicesIn, untilRunning } from "../support/slices";
import { ZONE } from "../support/stack";

const zones = [ZONE, OTHER_ZONE];

describe("a pool of slices", () => {
  const world = useStack({ operationMs: 4 });
  const uids = () =>
    slicesIn(world.emulator)
      .map(({ uid }) => uid)
      .sort();

  for (const [shape, size] of Object.entries({ "one host": ONE_HOST, "two hosts": TWO_HOSTS })) {
    it(`of ${shape} leaves a full zone, heals, and shrinks`, async () => {
      const { emulator, stack } = world;
      emulator.setCapacity(ZONE, 1);
      const args = { zones, moveAfter: "0.2s", slice: size };
      await stack.up({ a: slicePool({ ...args, minReady: 2 }) });
      assert.deepEqual(
        runningIn(emulator)
          .map(({ zone }) => zone)
          .sort(),
        [OTHER_ZONE, ZONE],
      );
      assert.equal(stack.outputs("a").members[1].hosts.length, size === ONE_HOST ? 1 : 2);
      const [lost, kept] = runningIn(emulator);
      emulator.preempt(lost!.id);
      letListsCatchUp(emulator);
      await stack.up();
      assert.deepEqual([uids().includes(lost!.uid), uids().includes(kept!.uid)], [false, true]);
      await stack.up({ a: slicePool({ ...args, size: 1 }) });
      assert.deepEqual(uids(), [kept!.uid]);
      assert.ok(emulator.requests.every(({ path }) => path.startsWith("/compute/")));
    });
  }

  it("takes its tier from beside slice, as a pool of nodes does", async () => {
    const { emulator, stack } = world;
    await stack.up({ a: slicePool({ minReady: 2, spot: true, slice: { spot: undefined } }) });
    assert.equal(slicesIn(emulator)[0]!.asked.scheduling.provisioningModel, "SPOT");
    const before = uids();
    await stack.up({ a: slicePool({ minReady: 2, updatePolicy: { type: "PROACTIVE" } }) });
    assert.deepEqual(uids(), before);
  });

  it("changes in place what it can, and rolls the rest only when told to", async () => {
    const { emulator, stack } = world;
    await stack.up({ a: slicePool({ minReady: 2 }) });
    const before = uids();
    const changed = { metadata: { a: "1" }, ...ONE_HOST };
    await stack.up({ a: slicePool({ slice: changed }) });
    assert.match(stack.logs.map(({ message }) => message).join(), /slice\.acceleratorType/);
    assert.deepEqual(uids(), before);
    assert.ok(emulator.instances().every((one) => metadataOf(one).a === "1"));
    await stack.up({
      a: slicePool({ slice: changed, minReady: 2, updatePolicy: { type: "PROACTIVE" } }),
    });
    assert.deepEqual(
      [runningIn(emulator).map(({ hosts }) => hosts), emulator.templates()],
      [[1, 1], []],
    );
  });

  it("honours ignoreChanges under slice", async () => {
    const { emulator, stack } = world;
    const ignoreChanges = ["slice.metadata"];
    const args = { minReady: 2, slice: { ...ONE_HOST, metadata: { a: "1" } } };
    await stack.up({ a: slicePool(args, { ignoreChanges }) });
    const [vm] = slicesIn(emulator)[0]!.vms;
    const items = vm.metadata.items.map((one: any) =>
      one.key === "a" ? { ...one, value: "2" } : one,
    );
    emulator.edit(vm.name, { metadata: { items } });
    assert.deepEqual(await stack.preview(), { a: "same" });
  });

  it("clears away the parts that a refusal or a kill has left", async () => {
    const { emulator, stack } = world;
    const stop = onRequest(emulator, ({ method, path }) => {
      if (method === "POST" && path.includes("instanceTemplates")) stack.kill();
    });
    await assert.rejects(stack.up({ a: slicePool({ zones, minReady: 2 }) }));
    stop();
    const path = `${ZONE}/instanceGroupManagers`;
    emulator.fault({ kind: "status", status: 400, method: "POST", path, times: Infinity });
    await stack.up();
    assert.deepEqual(
      runningIn(emulator).map(({ zone }) => zone),
      [OTHER_ZONE, OTHER_ZONE],
    );
    assert.deepEqual([emulator.templates().length, emulator.resourcePolicies().length], [2, 2]);
  });

  itUnless(NO_SLICE_LABELS)("takes over slices that were declared one by one", async () => {
    const { emulator, stack } = world;
    const named = (name: string) => slice({ name, spot: true });
    await stack.up({ x: named("a-0"), y: named("a-1") });
    const since = emulator.requests.length;
    await stack.up({ a: slicePool({ adopt: true }) });
    assert.deepEqual(writesBeyondLabels(emulator, since), []);
    assert.equal(stack.outputs("a").running, 2);
    await stack.destroy();
    assert.deepEqual(computeObjects(emulator), []);
  });

  it("replaces a pool of nodes whole, and says what that gives up", async () => {
    const { emulator, stack } = world;
    await stack.up({ a: pool({ size: 2, minReady: 2 }) });
    await assert.rejects(
      stack.preview({ a: slicePool({ allowReplace: false }) }),
      /2 running members/,
    );
    assert.deepEqual(await stack.up({ a: slicePool() }), { a: "replace" });
    assert.deepEqual(emulator.queuedResources(), []);
    await untilRunning(emulator, 2);
    await stack.refresh();
    await assert.rejects(stack.preview({ a: pool({ allowReplace: false }) }), /2 running members/);
  });
});
