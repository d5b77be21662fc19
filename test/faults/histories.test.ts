/**
 * Random histories of edits, preemptions, outside changes, faults and refreshes. Each must end with
 * the cloud as declared, then with nothing after destroy, and with a bystander never touched.
 * `HISTORIES=10000` makes it long, and `SEED` gives other histories.
 */
import assert from "node:assert/strict";
import fc from "fast-check";
import { type Emulator, startEmulator } from "../../emulator";
import { stackMark } from "../../provider/lifecycle/ownership";
import { tpuGuard } from "../../provider/tpu/guard";
import { profile } from "../cyborg/programs";
import { job, node, OTHER_ZONE, request, vm } from "../support/declare";
import { type Declared, type Program, TestStack, ZONE } from "../support/stack";
import { disarm, FAULTS } from "./inject";

const HISTORIES = Number(process.env.HISTORIES ?? 60);
const SEED = Number(process.env.SEED ?? 1);

const variant = fc.record({
  small: fc.boolean(),
  team: fc.constantFrom(undefined, "a", "b"),
  named: fc.boolean(),
  zones: fc.constantFrom([ZONE], [OTHER_ZONE], [ZONE, OTHER_ZONE]),
  stopped: fc.boolean(),
});
type Variant = typeof variant extends fc.Arbitrary<infer T> ? T : never;

const shape = ({ small, team }: Variant) => ({
  acceleratorType: small ? "v5litepod-4" : "v5litepod-8",
  labels: team ? { team } : {},
});
const power = ({ stopped }: Variant) => (stopped ? "STOPPED" : "RUNNING");

const DECLARE: Record<string, (v: Variant) => Declared> = {
  vm: (v) =>
    vm({ ...shape(v), name: v.named ? "vm" : undefined, zones: v.zones, desiredState: power(v) }),
  queued: (v) =>
    request({
      node: shape(v),
      name: v.named ? "queued" : undefined,
      zones: v.zones,
      spot: true,
      sliceCount: v.stopped ? 2 : 1,
    }),
  node: (v) =>
    node({
      labels: shape(v).labels,
      tensorflowVersion: v.small ? "2.12.0" : "2.13.0",
      desiredState: power(v),
      allowReplace: true,
    }),
  job: (v) => job({ labels: shape(v).labels }),
  profile: (v) => profile({ name: v.named ? "profile" : undefined, description: v.team }),
};

const edit = fc.record({
  resource: fc.constantFrom(...Object.keys(DECLARE)),
  to: fc.option(variant, { nil: undefined }),
});
const fault = fc.option(
  fc.record({
    kind: fc.constantFrom(...Object.keys(FAULTS).filter((name) => name !== "no answer")),
    at: fc.nat(14),
  }),
  { nil: undefined, freq: 3 },
);
const event = fc.oneof(
  {
    weight: 5,
    arbitrary: fc.record({ up: fc.array(edit, { minLength: 1, maxLength: 3 }), fault }),
  },
  { weight: 1, arbitrary: fc.record({ refresh: fc.constant(true), fault }) },
  {
    weight: 3,
    arbitrary: fc.record({
      outside: fc.constantFrom("preempt", "delete", "relabel"),
      victim: fc.nat(5),
    }),
  },
  { weight: 1, arbitrary: fc.record({ capacity: fc.constantFrom(0, undefined) }) },
);
type Event = typeof event extends fc.Arbitrary<infer T> ? T : never;

const GUARD: Program = { guard: { kind: tpuGuard, args: {} } };

async function live(emulator: Emulator, history: Event[]) {
  emulator.reset();
  emulator.setJobMs(undefined);
  const [stack, neighbour] = [TestStack.on(emulator), TestStack.on(emulator)];
  stack.pace = { ...stack.pace, poll: 2, retry: 1, listLag: 10 };
  await neighbour.up({ vm: vm() });
  const [bystander] = structuredClone(emulator.nodes());
  const mark = stackMark({ stack: stack.identity })!;
  const ours = <T>(objects: T[]) =>
    objects.filter((one) => JSON.stringify(one).includes(mark)) as any[];
  const declared = new Map<string, Variant>();
  /** Resources that were taken out while a run may have left an object behind, which state never held. */
  const everDeclared = new Map<string, Variant>();
  const program = (from: Map<string, Variant>, timeouts?: Declared["timeouts"]): Program => ({
    ...GUARD,
    ...Object.fromEntries([...from].map(([name, v]) => [name, { ...DECLARE[name]!(v), timeouts }])),
  });

  await stack.up(GUARD);
  for (const step of history) {
    if ("capacity" in step) {
      emulator.setCapacity(ZONE, step.capacity);
    } else if ("outside" in step) {
      const victims = ours(emulator.nodes()).filter(({ state }) => state === "READY");
      const victim = victims[step.victim % victims.length];
      if (victim && step.outside === "preempt") emulator.preempt(victim.name);
      if (victim && step.outside === "delete")
        emulator.remove(victim.queuedResource ?? victim.name);
      if (victim && step.outside === "relabel" && victim.labels.team)
        emulator.edit(victim.name, { labels: { team: "z" } });
    } else {
      for (const { resource, to } of "up" in step ? step.up : []) {
        if (to) everDeclared.set(resource, to);
        if (to) declared.set(resource, to);
        else declared.delete(resource);
      }
      if (step.fault) FAULTS[step.fault.kind]!(emulator, stack, step.fault.at);
      const run =
        "up" in step ? stack.up(program(declared, { create: 120, update: 120 })) : stack.refresh();
      await run.catch((error) =>
        assert.doesNotMatch(error.message, /undefined|is not a function|Cannot read/),
      );
      disarm(emulator, stack);
    }
    const owners = ours([
      ...emulator.nodes().filter((one) => !one.queuedResource),
      ...emulator.queuedResources(),
      ...emulator.jobs(),
    ]).map((one) => /"pulumi-owner":"(\w+)"/.exec(JSON.stringify(one))?.[1]);
    assert.equal(new Set(owners).size, owners.length, "a resource has two objects");
  }

  emulator.setCapacity(ZONE, undefined);
  emulator.setOperationMs(0);
  await stack.refresh();
  await stack.up(program(everDeclared));
  await stack.assertConverged();
  const expected = [...everDeclared].flatMap(([name, v]) => {
    const state = v.stopped ? "STOPPED" : "READY";
    if (name === "vm") return [`${shape(v).acceleratorType} ${v.team} ${state}`];
    if (name === "queued")
      return Array(v.stopped ? 2 : 1).fill(`${shape(v).acceleratorType} ${v.team} READY`);
    if (name === "node") return [`${v.small ? "2.12.0" : "2.13.0"} ${v.team} ${state}`];
    // A job whose delete went through in a run that then failed is never submitted again.
    return stack.outputs(name).deleted ? [] : [`${name} ${v.team}`];
  });
  const actual = () => [
    ...ours(emulator.nodes()).map(
      (one) => `${one.tensorflowVersion ?? one.acceleratorType} ${one.labels.team} ${one.state}`,
    ),
    ...ours(emulator.jobs()).map((one) => `job ${one.labels.team}`),
    ...emulator.state.openstack.profiles.map((one) => `profile ${one.description ?? undefined}`),
  ];
  assert.deepEqual(actual().sort(), expected.sort());
  await stack.destroy();
  assert.deepEqual([actual(), emulator.queuedResources(), emulator.nodes()], [[], [], [bystander]]);
}

describe("random histories", function () {
  this.timeout(0);

  it(`keep every promise, over ${HISTORIES} of them`, async () => {
    // Histories mostly wait, so several run at once, each on an emulator of its own.
    const lanes = Array.from({ length: 4 }, async (_, lane) => {
      const emulator = await startEmulator({ operationMs: 4 });
      const property = fc.asyncProperty(
        fc.array(event, { minLength: 2, maxLength: 8 }),
        (history) => live(emulator, history),
      );
      const options = {
        numRuns: Math.ceil(HISTORIES / 4),
        seed: SEED * 4 + lane,
        endOnFailure: true,
        includeErrorInReport: true,
      };
      await fc.assert(property, options).finally(() => emulator.close());
    });
    await Promise.all(lanes);
  });
});
