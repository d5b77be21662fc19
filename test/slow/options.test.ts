import assert from "node:assert/strict";
import { startEmulator } from "../../emulator";
import { OTHER_ZONE, V5E } from "../support/declare";
import { writes } from "../support/emulator";
import { Project, UP, useProject } from "../support/engine";
import { emulatorSettings, ZONE } from "../support/stack";
import { until } from "../support/until";

const vm = (name: string, args = {}, opts = "{}") =>
  `new tpu.Vm("${name}", ${JSON.stringify({ ...V5E, ...args })}, ${opts});\n`;
const urn = (name: string) => `urn:pulumi:dev::test::pulumi-nodejs:dynamic/tpu:Vm::${name}`;

describe("the real engine's options", () => {
  const world = useProject();
  const uids = () => world.emulator.nodes().map(({ id }) => id);
  const methods = (since: number) =>
    writes(world.emulator, since).map((line) => line.split(" ")[0]);

  it("--target works in a new stack, and --replace deletes first", async () => {
    const { project, emulator } = world;
    project.program(vm("a") + vm("b"));
    await project.pulumi("up", "--yes", "--target", urn("a"));
    const [first, ...others] = uids();
    assert.deepEqual(others, []);
    const since = emulator.requests.length;
    await project.up("--replace", urn("a"));
    assert.deepEqual(methods(since).sort(), ["DELETE", "POST", "POST"]);
    assert.deepEqual([uids().length, uids().includes(first)], [2, false]);
  });

  it("an alias, a rename with adopt and a stack rename keep every node", async () => {
    const { project, emulator } = world;
    project.program(vm("a") + vm("named", { name: "x" }));
    await project.up();
    const [before, since] = [uids(), emulator.requests.length];
    const renamed =
      vm("b", {}, '{ aliases: [{ name: "a" }] }') + vm("heir", { name: "x", adopt: true });
    project.program(renamed);
    await project.up();
    assert.deepEqual(methods(since), ["PATCH"], "only the adopted node's owner label changes");

    project.program(vm("a") + vm("b") + vm("heir", { name: "x" }));
    assert.match(await project.fails(...UP), /leads to the same TPU VM|belongs to the resource/);
    project.program(renamed);
    await project.pulumi("stack", "rename", "prod");
    await project.up();
    assert.deepEqual([uids(), methods(since)], [before, ["PATCH"]]);
  });

  it("protect, ignoreChanges and retainOnDelete hold", async () => {
    const { project, emulator } = world;
    const program = (args = {}, protect = true) =>
      project.program(
        vm("safe", { name: "safe", ...args }, `{ protect: ${protect} }`) +
          vm("loose", { name: "loose", labels: { team: "a" } }, '{ ignoreChanges: ["labels"] }') +
          vm("kept", { name: "kept" }, "{ retainOnDelete: true }"),
      );
    program();
    await project.up();
    const since = emulator.requests.length;
    program({ acceleratorType: "v5litepod-4" });
    assert.match(await project.fails(...UP), /protect/);

    program({}, false);
    emulator.edit("loose", { labels: { team: "b" } });
    await project.up("--refresh");
    assert.deepEqual(methods(since), []);
    await project.assertConverged();
    await project.destroy();
    assert.deepEqual(
      emulator.nodes().map(({ name }) => name.split("/").at(-1)),
      ["kept"],
    );
    emulator.remove("kept");
  });

  it("a timed-out create shows its wait, and up --refresh resumes it", async () => {
    const { project, emulator } = world;
    const program = (create: string) =>
      project.program(
        `new tpu.QueuedResource("q", { node: ${JSON.stringify(V5E)} }, { customTimeouts: { create: "${create}" } });`,
      );
    emulator.setCapacity(ZONE, 0);
    program("6s");
    const output = await project.fails(...UP);
    assert.match(output, /QueuedResource q .*WAITING_FOR_RESOURCES \(\d+s\)/);
    assert.match(output, /timed out after \d+s, still WAITING_FOR_RESOURCES/);
    emulator.setCapacity(ZONE, 1);
    await project.up("--refresh");
    assert.deepEqual(methods(0), ["POST"]);
    assert.equal((await project.resources()).q.outputs.state, "ACTIVE");
  });

  it("a timed-out create that its zone rolls back goes on to the next zone", async () => {
    const { project, emulator } = world;
    const zones = [ZONE, OTHER_ZONE];
    emulator.setCapacity(ZONE, 0);
    emulator.setOperationMs(600_000);
    project.program(vm("a", { zones }, `{ customTimeouts: { create: "2s" } }`));
    assert.match(await project.fails(...UP), /timed out after \d+s, still CREATING/);
    emulator.setOperationMs(50);
    await until(() => emulator.nodes().length === 0);
    project.program(vm("a", { zones }));
    await project.up();
    assert.equal((await project.resources()).a.outputs.zone, OTHER_ZONE);
  });

  it("replacing a node spares the nodes that take values from it", async () => {
    const { project, emulator } = world;
    project.program(
      `const a = ${vm("a", { name: "a" })} new tpu.Vm("b", { ...${JSON.stringify(V5E)}, zone: a.zone, project: a.project });`,
    );
    await project.up();
    const since = emulator.requests.length;
    emulator.preempt("a");
    await project.pulumi("up", "--yes", "--refresh");
    assert.deepEqual(methods(since), ["DELETE", "POST"]);
  });

  it("two backends with the same project and stack names keep apart", async () => {
    const twin = await Project.create(emulatorSettings(world.emulator));
    for (const project of [world.project, twin]) {
      project.program(vm("a"));
      await project.up();
    }
    const [ours] = uids();
    await twin.destroy();
    twin.remove();
    assert.deepEqual(uids(), [ours]);
  });

  it("two Providers reach two accounts, and a changed endpoint loses nothing", async () => {
    const { project, emulator } = world;
    const second = await startEmulator({ operationMs: 50, token: "the-second-account" });
    const program = (tpuEndpoint: string, accessToken: string) =>
      project.program(
        `const other = new Provider("other", ${JSON.stringify({ tpuEndpoint, accessToken })});` +
          vm("a") +
          vm("b", {}, "{ provider: other }") +
          "exports.types = tpu.getAcceleratorTypesOutput({}, { provider: other }).length;",
      );
    program(second.url, second.token);
    await project.up();
    assert.deepEqual([uids().length, second.nodes().length], [1, 1]);
    assert.doesNotMatch(await project.exported(), /the-second-account/);

    program(emulator.url, emulator.token);
    await project.up();
    assert.match(
      await project.fails("refresh", "--yes", "--skip-preview"),
      /was made at .* may still be running/,
    );
    program(second.url, second.token);
    await project.up();
    await project.assertConverged();
    await project.destroy();
    assert.deepEqual(second.nodes(), []);
    await second.close();
  });

  it("two stacks in one process, through the Automation API, keep apart", async () => {
    const { project, emulator } = world;
    project.program(`
      const { LocalWorkspace } = require("@pulumi/pulumi/automation");
      const settings = ${JSON.stringify({ ...emulatorSettings(emulator), openstack: undefined })};
      const program = async () => ({ id: new tpu.Vm("a", ${JSON.stringify(V5E)}).id });
      async function up(stackName) {
        const stack = await LocalWorkspace.createStack({ stackName, projectName: "test", program }, { workDir: __dirname });
        await stack.setAllConfig(Object.fromEntries(Object.entries(settings).map(([key, value]) => ["accelerators:" + key, { value: String(value) }])));
        console.log((await stack.up()).outputs.id.value);
      }
      Promise.all(["one", "two"].map(up));
    `);
    const { code, stdout, output } = await project.start(process.execPath, ["index.js"]).finished;
    assert.equal(code, 0, output);
    assert.equal(new Set(stdout.trim().split("\n")).size, 2);
    await project.destroy("--stack", "one");
    assert.equal(uids().length, 1);
    await project.destroy("--stack", "two");
    await project.pulumi("stack", "select", "dev");
  });
});
