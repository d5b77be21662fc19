import assert from "node:assert/strict";
import type { FaultRule } from "../../emulator";
import { onRequest } from "../faults/arrivals";
import { OTHER_ZONE, request, vm } from "../support/declare";
import { killedUp, useStack, writes } from "../support/emulator";
import { ZONE } from "../support/stack";
import { until } from "../support/until";

describe("a zone that will not serve us", () => {
  const world = useStack();
  const zones = [ZONE, OTHER_ZONE];
  const zonesInUse = () =>
    [
      ...world.emulator.nodes().filter((one) => !one.queuedResource),
      ...world.emulator.queuedResources(),
    ].map(({ name }) => name.split("/")[3]);
  const inFirst = (rule: object) =>
    world.emulator.fault({ path: ZONE, times: Infinity, ...rule } as FaultRule);
  const NO_QUEUE = "User does not have permission to submit requests into this queue";
  const waiting = () =>
    until(() => world.emulator.queuedResources()[0]?.state.state === "WAITING_FOR_RESOURCES");

  const refusals: [string, object][] = [
    ["denies its queue in the operation", { kind: "operation", code: 7, message: NO_QUEUE }],
    [
      "has no flex-start",
      { kind: "operation", code: 3, message: "FLEX_START is not supported here" },
    ],
    ["fails the operation with an unknown code", { kind: "operation", code: 2, message: "odd" }],
    ["has no queue for the type", { kind: "status", method: "POST", status: 400 }],
    ["forbids the create", { kind: "status", method: "POST", status: 403 }],
    ["forbids every call", { kind: "status", status: 403 }],
    ["fails every create", { kind: "status", method: "POST", status: 500 }],
    ["is down", { kind: "status", status: 503 }],
  ];
  for (const [what, rule] of refusals) {
    it(`is passed over if it ${what}`, async () => {
      inFirst(rule);
      const program = { a: vm({ zones }), b: request({ zones, waitUntil: "SUBMITTED" }) };
      await world.stack.up(program);
      assert.deepEqual(zonesInUse(), [OTHER_ZONE, OTHER_ZONE]);
      assert.match(
        world.stack.logs.map(({ message }) => message).join(),
        /Passed over us-central1-a/,
      );
      await world.stack.assertConverged();
    });
  }

  for (const first of ["us-east5-b", "us-central1-f", "mars-north1-a"]) {
    it(`is passed over with a warning if it is ${first}, which lacks the type`, async () => {
      await world.stack.up({ a: vm({ zones: [first, ZONE] }) });
      assert.deepEqual(zonesInUse(), [ZONE]);
      assert.ok(world.stack.warnings().includes(first));
    });
  }

  it("does not block an earlier zone", async () => {
    inFirst({ kind: "status", status: 403 });
    await world.stack.up({ a: request({ zones: [OTHER_ZONE, ZONE] }) });
    assert.deepEqual(zonesInUse(), [OTHER_ZONE]);
  });

  it("is named with its own reason when all fail, and with no advice about roles", async () => {
    inFirst({ kind: "operation", code: 7, message: NO_QUEUE });
    world.emulator.setQuota(OTHER_ZONE, 0);
    const error = await world.stack.up({ a: request({ zones }) }).catch((caught) => caught);
    assert.match(
      error.message,
      /us-central1-a: User does not.*another zone.*\n.*europe-west4-b: Quota/,
    );
    assert.doesNotMatch(error.message, /roles/);
    assert.deepEqual([world.stack.state.size, zonesInUse()], [0, []]);
  });

  it("is left when it fails a waiting request, for any reason", async () => {
    world.emulator.setCapacity(ZONE, 0);
    const up = world.stack.up({ a: request({ zones, name: "q" }) });
    await waiting();
    world.emulator.failQueued("q", { code: 7, message: NO_QUEUE });
    await up;
    assert.deepEqual(zonesInUse(), [OTHER_ZONE]);
  });

  it("is tried last by the successor of a request that it failed after up had returned", async () => {
    world.emulator.setCapacity(ZONE, 0);
    await world.stack.up({ a: request({ zones, name: "q", waitUntil: "SUBMITTED" }) });
    world.emulator.failQueued("q");
    await world.stack.restore(["a"]);
    await until(() => world.emulator.nodes()[0]?.state === "READY");
    await world.stack.up();
    assert.deepEqual(zonesInUse(), [OTHER_ZONE]);
  });

  it("is not one in which someone deleted the waiting request", async () => {
    world.emulator.setCapacity(ZONE, 0);
    const up = world.stack.up({ a: request({ zones, name: "q" }) });
    await world.stack.waitsFor(/WAITING/);
    world.emulator.remove("q");
    await assert.rejects(up, /was deleted/);
    assert.equal(writes(world.emulator).length, 1);
  });

  it("is not left while it may hold what this run asked for", async () => {
    world.emulator.fault({ kind: "drop", method: "POST" });
    const up = world.stack.up({ a: vm({ zones }) });
    const stop = onRequest(world.emulator, ({ method }) => {
      if (method === "POST") inFirst({ kind: "status", status: 503 });
    });
    await assert.rejects(up, /503/).finally(stop);
    assert.match(world.stack.id("a"), /us-central1-a/);
    world.emulator.clearFaults();
    await world.stack.up();
    assert.deepEqual(zonesInUse(), [ZONE]);
  });

  it("is not passed over in an outage, if a killed run may have left something there", async () => {
    const program = { a: vm({ zones }) };
    await killedUp(world, program);
    inFirst({ kind: "status", status: 503 });
    await assert.rejects(world.stack.up(program), /A run was killed.*may be in us-central1-a/);
    world.emulator.clearFaults();
    await world.stack.up(program);
    assert.deepEqual(zonesInUse(), [ZONE]);
  });
});
