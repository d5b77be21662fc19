/** Every command and output gives the same account of a TPU, from its nodes. */
import assert from "node:assert/strict";
import { audit } from "../../cli/commands/audit";
import { keep } from "../../cli/commands/keep";
import { sshConfig } from "../../cli/commands/ssh-config";
import { status } from "../../cli/commands/status";
import { node } from "../support/declare";
import { writes } from "../support/emulator";
import type { Declared } from "../support/stack";
import { until } from "../support/until";
import { countIn, request, vm } from "./fixtures";
import { useKeepers } from "./running-keep";
import { outcome, useStandIn } from "./stand-in";

const SICK = { health: "UNHEALTHY_MAINTENANCE", healthDescription: "maintenance is under way" };
const SHAPES: Record<string, [Declared, string[]]> = {
  "a VM": [vm("a"), ["a"]],
  "a request": [request("a"), ["a"]],
  "one slice of two": [request("a", { sliceCount: 2 }), ["a-1"]],
  "both slices": [request("a", { sliceCount: 2 }), ["a-0", "a-1"]],
};

/** What happens to the nodes, and then the standing, the chips that run and audit's section. */
const CASES: [string, object | "GONE", string, number, string][] = [
  ["a VM", SICK, "UNWELL", 8, "unwell"],
  ["a VM", { state: "REPAIRING" }, "UNWELL", 0, "unwell"],
  ["a VM", { state: "PREEMPTED" }, "LOST", 0, "missing"],
  ["a request", SICK, "UNWELL", 8, "unwell"],
  ["a request", { state: "REPAIRING" }, "UNWELL", 0, "unwell"],
  ["a request", { state: "UNKNOWN" }, "UNWELL", 0, "unwell"],
  ["a request", { state: "PREEMPTED" }, "LOST", 0, "missing"],
  ["a request", { state: "TERMINATED" }, "LOST", 0, "missing"],
  ["a request", "GONE", "LOST", 0, "missing"],
  ["one slice of two", SICK, "UNWELL", 16, "unwell"],
  ["one slice of two", { state: "REPAIRING" }, "UNWELL", 8, "unwell"],
  ["one slice of two", { state: "PREEMPTED" }, "UNWELL", 8, "missing"],
  ["one slice of two", "GONE", "UNWELL", 8, "missing"],
  ["both slices", { state: "PREEMPTED" }, "LOST", 0, "missing"],
];

describe("health", () => {
  const startKeeper = useKeepers();
  const world = useStandIn();
  const looking = { interval: 2, wait: 500, signal: new AbortController().signal };
  const json = async (perform: Parameters<typeof outcome>[0]) =>
    JSON.parse((await outcome(perform)).stdout);
  afterEach(async () => {
    await world.engine.assertConverged();
    await world.engine.destroy();
    assert.deepEqual([world.emulator.nodes(), world.emulator.queuedResources()], [[], []]);
  });

  for (const [shape, trouble, standing, running, section] of CASES) {
    const word = trouble === "GONE" ? trouble : ((trouble as any).state ?? SICK.healthDescription);
    it(`is ${standing} everywhere for ${shape} with "${word}"`, async () => {
      const { emulator, engine, stack } = world;
      const [declared, victims] = SHAPES[shape]!;
      await engine.up({ a: declared });
      for (const name of victims) {
        if (trouble === "GONE") emulator.remove(`nodes/${name}`);
        else emulator.edit(`nodes/${name}`, { health: null, ...trouble });
      }
      const says = (text: string) => assert.ok(text.includes(word), text);

      const { resources, totals } = await json((screen) =>
        status(stack, { ...looking, json: true }, screen),
      );
      assert.deepEqual(
        [resources[0].standing, resources[0].condition, totals[0].running],
        [standing, "problem", running],
      );
      says((await outcome((screen) => status(stack, looking, screen))).stdout);
      says(
        JSON.stringify(
          (await json((screen) => audit(stack, { json: true, preview: false }, screen)))[section],
        ),
      );
      const ssh = await outcome((screen) => sshConfig(stack, {}, screen));
      assert.equal(ssh.stdout.match(/^Host /gm)?.length ?? 0, running / 8);
      says(ssh.stderr);

      await engine.refresh();
      assert.equal(engine.outputs("a").standing, standing);
      assert.deepEqual(await engine.preview(), { a: standing === "LOST" ? "replace" : "same" });
      says(engine.logs.map(({ message }) => message).join());

      const since = emulator.requests.length;
      const { code, stdout } = await outcome((screen) =>
        keep(stack, { ...looking, once: true }, screen),
      );
      assert.match(stdout, standing === "LOST" ? /lost a[^]*restored a/ : /^\S+ unwell a .*\n$/);
      says(stdout);
      assert.equal(writes(emulator, since).length, standing === "LOST" ? 2 : 0);
      assert.equal(code, standing === "UNWELL" && section === "missing" ? 2 : 0);
      await until(() => countIn(emulator, "ACTIVE") === emulator.queuedResources().length);
      await engine.up();
    });
  }

  it("is an event of keep's once when it worsens, and once when it mends", async () => {
    await world.engine.up({ a: vm("a") });
    const { screen, logs, stop } = startKeeper(world.stack, looking);
    world.emulator.edit("a", SICK);
    await logs(/unwell/);
    world.emulator.edit("a", { health: "HEALTHY" });
    await logs(/running/);
    await stop();
    assert.deepEqual(screen.stdout.match(/(?<=Z )\w+/g), [
      "watching",
      "unwell",
      "running",
      "stopped",
    ]);
  });

  it("fails an up whose request is granted a node that is already dead", async () => {
    const { emulator, engine } = world;
    emulator.setReadings({ preemption: "nodeOnly" });
    emulator.setOperationMs(40);
    const up = engine.up({ a: request("a") });
    await until(() => emulator.nodes().length > 0);
    emulator.preempt("a");
    await assert.rejects(up, /a is PREEMPTED/);
    await engine.up();
  });

  it("lets an edit reach the slices that live", async () => {
    const { emulator, engine } = world;
    await engine.up({ a: request("a", { sliceCount: 2 }) });
    emulator.edit("nodes/a-0", { state: "PREEMPTED" });
    const { args } = request("a", { sliceCount: 2 });
    await engine.up({ a: request("a", { ...args, node: { ...args.node, tags: ["t"] } }) });
    assert.deepEqual(
      emulator.nodes().map(({ tags }) => tags),
      [undefined, ["t"]],
    );
  });

  it("says what ssh-config and the totals leave out", async () => {
    await world.engine.up({ old: node(), a: vm("a") });
    assert.match(
      (await outcome((screen) => sshConfig(world.stack, {}, screen))).stderr,
      /Left out old: .*no VM/,
    );
    world.emulator.edit("a", { acceleratorType: "v9-8" });
    assert.match(
      (await outcome((screen) => status(world.stack, looking, screen))).stderr,
      /totals leave out a/,
    );
    world.emulator.edit("a", { acceleratorType: "v5litepod-8" });
  });
});
