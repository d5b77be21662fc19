/** Most tests use a stand-in for the engine. These play the same steps on both, so that they cannot drift apart. */
import assert from "node:assert/strict";
import { keep } from "../../cli/commands/keep";
import { type Emulator, startEmulator } from "../../emulator";
import { queuedResourceKind } from "../../provider/tpu/queued-resource/kind";
import { vmKind } from "../../provider/tpu/vm";
import { startCommand, useScratchProject } from "../cli/engine";
import { countIn, SLICE } from "../cli/fixtures";
import { outcome, StandIn } from "../cli/stand-in";
import { writes } from "../support/emulator";
import { ENGINE_TIMEOUT, type Project, UP } from "../support/engine";
import { TestStack, ZONE } from "../support/stack";
import { until } from "../support/until";

/** Each step says whether it succeeded. The one resource, `a`, is a request if it has a `node`. */
interface Engine {
  up(args: Record<string, unknown>): Promise<boolean>;
  refresh(): Promise<boolean>;
  keep(): Promise<boolean>;
  forget(): Promise<boolean>;
  outputs(): Promise<any>;
}

const succeeds = (work: Promise<unknown>) =>
  work.then(
    () => true,
    () => false,
  );

function standIn(emulator: Emulator): Engine {
  const stack = TestStack.on(emulator);
  const options = { once: true, interval: 5, wait: 10_000, signal: new AbortController().signal };
  return {
    up: (args) =>
      succeeds(stack.up({ a: { kind: args.node ? queuedResourceKind : vmKind, args } })),
    refresh: () => succeeds(stack.refresh()),
    keep: async () =>
      (await outcome((screen) => keep(new StandIn(stack), options, screen))).code === 0,
    forget: async () => stack.state.delete("a"),
    outputs: async () => stack.outputs("a"),
  };
}

function real(project: Project): Engine {
  return {
    up(a) {
      project.configure({ [a.node ? "queuedResources" : "tpuVms"]: { a } });
      return succeeds(project.pulumi(...UP));
    },
    refresh: () => succeeds(project.pulumi("refresh", "--yes", "--skip-preview")),
    keep: async () => (await startCommand(project, "keep", "--once").finished).code === 0,
    forget: async () =>
      succeeds(project.pulumi("state", "delete", "--yes", (await project.resources()).a.urn)),
    outputs: async () => (await project.resources()).a?.outputs,
  };
}

const VM = { name: "x", ...SLICE };
const MULTISLICE = { name: "x", node: SLICE, sliceCount: 2 };

type Step = (engine: Engine, cloud: Emulator) => unknown;

const SCENARIOS: Record<string, Step[]> = {
  "a node that looked dead in a refresh": [
    (engine) => engine.up(VM),
    (_, cloud) => cloud.edit("x", { state: "PREEMPTED" }),
    (engine) => engine.refresh(),
    (_, cloud) => cloud.edit("x", { state: "READY" }),
    (engine) => engine.up(VM),
  ],
  "a VM that state has lost, declared otherwise": [
    (engine) => engine.up(VM),
    (engine) => engine.forget(),
    (engine) => engine.up({ ...VM, acceleratorType: "v5litepod-4" }),
    (engine) => engine.up({ ...VM, name: "y" }),
  ],
  "a restore after drift and a refresh": [
    (engine) => engine.up({ ...VM, labels: { team: "a" } }),
    (_, cloud) => cloud.edit("x", { labels: { team: "b" }, state: "PREEMPTED" }),
    (engine) => engine.refresh(),
    (engine) => engine.keep(),
  ],
  "a restore that finds no room, and a second that does": [
    (engine) => engine.up(VM),
    (_, cloud) => cloud.setCapacity(ZONE, 0),
    (_, cloud) => cloud.preempt("x"),
    (engine) => engine.keep(),
    (_, cloud) => cloud.setCapacity(ZONE, 1),
    (engine) => engine.keep(),
  ],
  "a multislice that is restored, and then applied": [
    (engine) => engine.up(MULTISLICE),
    (_, cloud) => cloud.setCapacity(ZONE, 0),
    (_, cloud) => cloud.preempt("queuedResources/x"),
    (engine) => engine.keep(),
    (_, cloud) => cloud.setCapacity(ZONE, 2),
    (_, cloud) => until(() => countIn(cloud, "ACTIVE") === 1),
    (engine) => engine.up(MULTISLICE),
  ],
};

describe("the stand-in and the real engine", function () {
  this.timeout(ENGINE_TIMEOUT);
  const world = useScratchProject();

  for (const [name, scenario] of Object.entries(SCENARIOS)) {
    it(`agree on ${name}`, async () => {
      async function play(engine: Engine, emulator: Emulator) {
        const results = [];
        for (const step of scenario) results.push(await step(engine, emulator));
        const { state, hosts } = await engine.outputs();
        const nodes = emulator.nodes().map((one) => [one.name, one.state, one.labels!.team]);
        return { results, writes: writes(emulator), state, hosts, nodes };
      }
      const emulator = await startEmulator({ operationMs: 10 });
      const expected = await play(standIn(emulator), emulator).finally(() => emulator.close());
      assert.equal(expected.results[0], true);
      assert.deepEqual(await play(real(world.project), world.emulator), expected);
    });
  }
});
