import assert from "node:assert/strict";
import { V5E } from "../support/declare";
import { writes } from "../support/emulator";
import { needsEngine, UP, useProject } from "../support/engine";
import { ZONE } from "../support/stack";

const vm = (name: string, args = {}, opts = "{}") =>
  `new tpu.Vm("${name}", ${JSON.stringify({ ...V5E, ...args })}, ${opts});\n`;
const urn = (name: string) => `urn:pulumi:dev::test::pulumi-nodejs:dynamic/tpu:Vm::${name}`;

describe("steps that the real engine takes without asking for a diff", () => {
  const world = useProject();
  const methods = (since: number) =>
    writes(world.emulator, since).map((line) => line.split(" ")[0]);

  /** Leaves a named VM under the logical name `b`, with the marks that it was given as `a`. */
  async function renamedVm(opts = "") {
    world.project.program(vm("a", { name: "x" }, `{ ${opts} }`));
    await world.project.up();
    world.project.program(vm("b", { name: "x" }, `{ aliases: [{ name: "a" }], ${opts} }`));
    await world.project.up();
    world.project.program(vm("b", { name: "x" }, `{ ${opts} }`));
    return world.emulator.requests.length;
  }

  it("--replace replaces a renamed VM, and a mistake gets our message without a preview", async () => {
    const { project } = world;
    const since = await renamedVm();
    await project.pulumi("up", "--yes", "--replace", urn("b"));
    assert.deepEqual(methods(since), ["DELETE", "POST"]);

    project.program(vm("b", { name: "x", desiredState: "SOON" }));
    assert.match(await project.fails(...UP), /desiredState must be one of RUNNING, STOPPED/);
    project.program(vm("b", { name: "x" }));
  });

  it("taint replaces a renamed VM", async function () {
    await needsEngine(this, 192);
    const since = await renamedVm();
    await world.project.pulumi("state", "taint", "--yes", urn("b"));
    await world.project.pulumi("up", "--yes");
    assert.deepEqual(methods(since), ["DELETE", "POST"]);
  });

  it("replacementTrigger replaces a renamed VM, and replaceWith its follower", async function () {
    await needsEngine(this, 208);
    const { project, emulator } = world;
    await renamedVm("replacementTrigger: 1");
    const program = (trigger: number) =>
      project.program(
        `const b = ${vm("b", { name: "x" }, `{ replacementTrigger: ${trigger} }`)}` +
          vm("follower", { name: "y" }, "{ replaceWith: [b] }"),
      );
    program(1);
    await project.up();
    const since = emulator.requests.length;
    program(2);
    await project.pulumi("up", "--yes");
    assert.deepEqual(methods(since), ["DELETE", "DELETE", "POST", "POST"]);
  });

  it("a waiting request moves to another Provider, and keeps its place", async function () {
    await needsEngine(this, 151);
    const { project, emulator } = world;
    const args = JSON.stringify({ node: V5E, waitUntil: "SUBMITTED" });
    emulator.setCapacity(ZONE, 0);
    project.program(`new tpu.QueuedResource("q", ${args});`);
    await project.up();
    project.program(`new tpu.QueuedResource("q", ${args}, { provider: new Provider("other") });`);
    await project.pulumi("up", "--yes");
    assert.deepEqual(methods(0), ["POST"]);
    assert.match((await project.resources()).q.provider, /::other::/);
  });

  it("--exclude spares a VM, and refresh and destroy work with --run-program", async function () {
    await needsEngine(this, 169);
    const { project, emulator } = world;
    project.program(vm("a", { name: "a" }) + vm("b", { name: "b" }));
    await project.up("--exclude", urn("b"));
    assert.equal(emulator.nodes().length, 1);
    await project.up();
    emulator.preempt("a");
    await project.pulumi("refresh", "--yes", "--run-program");
    assert.equal((await project.resources()).a.outputs.state, "PREEMPTED");
    const since = emulator.requests.length;
    await project.up("--refresh", "--run-program");
    assert.deepEqual(methods(since), ["DELETE", "POST"]);
    await project.assertConverged();
    await project.pulumi("destroy", "--yes", "--run-program");
  });
});
