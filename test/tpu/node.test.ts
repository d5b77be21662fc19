import assert from "node:assert/strict";
import { node, PARENT, V3 } from "../support/declare";
import { byHand, useStack, writes } from "../support/emulator";

describe("tpu.Node", () => {
  const world = useStack();
  const verbs = (since: number) =>
    writes(world.emulator, since).map((line) => line.split(":").at(-1));

  it("is created with every field, and reports its status", async () => {
    const args = {
      description: "old",
      labels: { a: 1 },
      network: "default",
      cidrBlock: "10.240.1.0/29",
      schedulingConfig: { preemptible: "true" },
    };
    await world.stack.up({ a: node(args) });
    const symptoms = [{ symptomType: "OUT_OF_MEMORY", details: "full" }];
    world.emulator.edit(world.stack.id("a"), {
      health: "TIMEOUT",
      healthDescription: "slow",
      symptoms,
    });
    await world.stack.refresh();
    const outputs = world.stack.outputs("a");
    assert.match(writes(world.emulator)[0]!, /^POST \/v1\/.*nodeId=a-[0-9a-f]{8}$/);
    assert.deepEqual(
      [outputs.state, outputs.health, outputs.healthDescription],
      ["READY", "TIMEOUT", "slow"],
    );
    assert.deepEqual(outputs.symptoms, symptoms);
    assert.deepEqual(outputs.schedulingConfig, { preemptible: true });
    assert.match(outputs.serviceAccount, /gserviceaccount/);
    assert.equal(outputs.hosts[0].internalIp, outputs.networkEndpoints[0].ipAddress);
  });

  it("is reimaged in place for a new TensorFlow version, and back after drift", async () => {
    await world.stack.up({ a: node() });
    const { createTime } = world.stack.outputs("a");
    const since = world.emulator.requests.length;
    assert.deepEqual(await world.stack.up({ a: node({ tensorflowVersion: "2.13.0" }) }), {
      a: "update",
    });
    assert.deepEqual(verbs(since), ["reimage"]);
    await byHand(world.emulator, "POST", `v1/${world.stack.id("a")}:reimage`, {
      tensorflowVersion: "2.12.0",
    });
    await world.stack.refresh();
    assert.deepEqual(await world.stack.up(), { a: "update" });
    assert.equal(world.emulator.nodes()[0]!.tensorflowVersion, "2.13.0");
    assert.equal(world.stack.outputs("a").createTime, createTime);
  });

  it("starts a stopped node to reimage it, and stops it again", async () => {
    await world.stack.up({ a: node({ desiredState: "STOPPED" }) });
    const since = world.emulator.requests.length;
    await world.stack.up({ a: node({ desiredState: "STOPPED", tensorflowVersion: "2.13.0" }) });
    assert.deepEqual(verbs(since), ["start", "reimage", "stop"]);
  });

  it("needs allowReplace to lose a live node, also under --replace", async () => {
    await world.stack.up({ a: node() });
    const since = world.emulator.requests.length;
    await assert.rejects(
      world.stack.preview({ a: node({ labels: { a: "b" } }) }),
      /allowReplace must be true.*tpu\.Vm/,
    );
    await assert.rejects(world.stack.up({ a: node() }, ["a"]), /allowReplace must be true/);
    assert.deepEqual(writes(world.emulator, since), []);
    assert.deepEqual(
      await world.stack.up({ a: node({ labels: { a: "b" }, allowReplace: true }) }),
      { a: "replace" },
    );
  });

  it("replaces a preempted node without allowReplace", async () => {
    await world.stack.up({ a: node({ schedulingConfig: { preemptible: true } }) });
    world.emulator.preempt(world.stack.id("a"));
    await world.stack.refresh();
    assert.deepEqual(await world.stack.up(), { a: "replace" });
  });

  it("says that v1 is closed and points to tpu.Vm when Google refuses", async () => {
    world.emulator.setV1Closed(true);
    await assert.rejects(
      world.stack.up({ a: node() }),
      /closed .*API v1.* to most projects; tpu\.Vm/,
    );
    assert.equal(world.stack.state.size, 0);
  });

  it("manages an adopted node, which it cannot mark, through a rename without an alias", async () => {
    await byHand(world.emulator, "POST", `v1/${PARENT}/nodes?nodeId=old`, V3);
    const since = world.emulator.requests.length;
    await world.stack.up({ a: node({ name: "old", adopt: true }) });
    assert.deepEqual(await world.stack.up({ b: node({ name: "old", adopt: true }) }), {
      b: "create",
      a: "delete",
    });
    await world.stack.assertConverged();
    assert.deepEqual(writes(world.emulator, since), []);
    await world.stack.destroy();
    assert.deepEqual(world.emulator.nodes(), []);
  });
});
