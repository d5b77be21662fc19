import assert from "node:assert/strict";
import { release } from "../../cli/commands/release";
import { writes, writesBeyondLabels } from "../support/emulator";
import { urnOf } from "../support/hosts";
import { TestStack, ZONE } from "../support/stack";
import { request, vm } from "./fixtures";
import { outcome, useStandIn } from "./stand-in";

const urn = (type: string, name: string) => urnOf(`tpu:${type}`, name);

describe("release", () => {
  const world = useStandIn();
  const run = (...names: string[]) => outcome((screen) => release(world.stack, names, screen));

  it("takes resources out of the stack and their marks off, and another stack adopts them in silence", async () => {
    const { emulator, engine } = world;
    const labels = { team: "a" };
    await engine.up({ a: vm("a", { labels }), b: request("b", { sliceCount: 2 }), c: vm("c") });
    const since = emulator.requests.length;
    const { code, stdout } = await run("a", urn("QueuedResource", "b"));
    assert.deepEqual([code, stdout.match(/^Released/gm)?.length], [0, 2]);
    assert.deepEqual([...engine.state.keys()], ["c"]);
    assert.deepEqual(writesBeyondLabels(emulator, since), []);

    await engine.destroy();
    assert.deepEqual(
      emulator.nodes().map((node) => node.labels ?? {}),
      [labels, {}, {}],
    );
    const heir = TestStack.on(emulator);
    await heir.up({ a: vm("a", { adopt: true }), b: request("b", { sliceCount: 2, adopt: true }) });
    assert.equal(heir.warnings(), "");
    await heir.assertConverged();
    await heir.destroy();
    assert.deepEqual(emulator.nodes(), []);
  });

  it("takes a fleet's name for its members", async () => {
    const { engine, stack } = world;
    await engine.up({ "f-0": request("f-0"), "f-1": request("f-1"), other: vm("other") });
    stack.flags = { "f-0": { parent: urn("Fleet", "f") }, "f-1": { parent: urn("Fleet", "f") } };
    await run("f");
    assert.deepEqual([...engine.state.keys()], ["other"]);
  });

  it("says that a waiting request keeps its marks, and its place", async () => {
    const { emulator, engine } = world;
    emulator.setCapacity(ZONE, 0);
    await engine.up({ a: request("a", { waitUntil: "SUBMITTED" }) });
    assert.match((await run("a")).stderr, /a keeps this stack's marks/);
    assert.deepEqual([engine.state.size, writes(emulator).length], [0, 1]);
  });

  it("changes nothing for a misspelt, protected or needed resource, or when the marks cannot go", async () => {
    const { emulator, engine, stack } = world;
    await engine.up({ trainer: vm("trainer"), user: vm("user") });
    const before = emulator.nodes();
    await assert.rejects(run("user", "traner"), /called traner. Did you mean "trainer"/);
    stack.flags = { trainer: { protect: true } };
    await assert.rejects(run("user", "trainer"), /trainer is protected/);
    stack.flags = { user: { dependencies: [urn("Vm", "trainer")] } };
    await assert.rejects(run("trainer"), /user cannot stay in the stack without trainer/);
    emulator.fault({ kind: "status", status: 403, method: "PATCH" });
    await assert.rejects(run("user"), /could not be removed, so it stays in the stack/);
    assert.deepEqual([engine.state.size, emulator.nodes()], [2, before]);
  });
});
