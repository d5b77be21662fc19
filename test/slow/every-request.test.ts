/** Fails the Nth request of each step, for every N and in every way, then runs the step again. */
import assert from "node:assert/strict";
import { startEmulator } from "../../emulator";
import { account } from "../openstack/accounts";
import { type Program, TestStack } from "../support/stack";
import { disarm, FAULTS, type Inject } from "../faults/inject";
import { type Scenario, scenarios } from "../faults/scenarios";

/** Returns how many fault points it tried. */
async function tryEveryRequest(scenario: Scenario, inject: Inject): Promise<number> {
  const emulator = await startEmulator({ operationMs: 15 });
  const settings = { openstackService: account(emulator.url, "nova") };
  const [stack, neighbour] = [TestStack.on(emulator, settings), TestStack.on(emulator, settings)];
  stack.pace.listLag = 20;
  scenario.prepare?.(emulator);
  await neighbour.up({ a: scenario.bystander });
  const theirs = structuredClone(scenario.objects(emulator));
  const assertCloud = (expected: unknown[] | "anything") => {
    const objects = scenario.objects(emulator);
    const isTheirs = ({ id }: { id: string }) => theirs.some((one) => one.id === id);
    assert.deepEqual(objects.filter(isTheirs), theirs, "the bystander was touched");
    if (expected !== "anything")
      assert.deepEqual(
        objects.filter((one) => !isTheirs(one)).map(({ seen }) => seen),
        expected,
      );
  };
  const gone = scenario.afterDestroy ?? [];

  /** A run that ends in advice gets it followed. Only such a run may need another. */
  async function attempt(program: Program): Promise<Error | undefined> {
    stack.logs = [];
    const error = await stack.up(program).then(
      () => undefined,
      (failure: Error) => failure,
    );
    scenario.followAdvice?.(emulator, `${error?.message}\n${stack.warnings()}`);
    return error;
  }

  const steps: [string, Program, unknown[] | "anything"][] = [
    ...Object.entries(scenario.steps).map(([step, [a, expected]]): [string, Program, unknown[]] => [
      step,
      { a },
      expected,
    ]),
    ["delete", {}, gone],
  ];
  let points = 0;
  for (const [step, program, expected] of steps) {
    const saved = { cloud: structuredClone(emulator.state), state: new Map(stack.state) };
    const restore = () => {
      Object.assign(emulator.state, structuredClone(saved.cloud));
      stack.state = new Map(saved.state);
    };
    for (let skip = 0; ; skip++) {
      emulator.requests.length = 0;
      inject(emulator, stack, skip);
      await attempt(program);
      const reached = emulator.requests.length > skip;
      const { method, path } = emulator.requests[skip] ?? {};
      disarm(emulator, stack);
      if (!reached) break;
      points++;
      try {
        emulator.requests.length = 0;
        const error = await attempt(program);
        assert.ifError(error && scenario.followAdvice ? await attempt(program) : error);
        assertCloud(expected);
        if (step === "create" || step === "update") {
          const deletes = emulator.requests.filter((one) => one.method === "DELETE");
          assert.deepEqual(
            deletes.map((one) => one.path),
            [],
            "what had been obtained was given up",
          );
        }
        await stack.assertConverged();
        await stack.destroy();
        assertCloud(scenario.leftAsWarned?.test(stack.warnings()) ? expected : gone);
      } catch (error: any) {
        error.message = `${step}, request ${skip + 1} (${method} ${path}): ${error.message}`;
        throw error;
      }
      restore();
    }
    assertCloud(expected);
  }
  await emulator.close();
  return points;
}

describe("every fault at every request", function () {
  this.timeout(600_000);
  let points = 0;
  after(() => console.log(`    ${points} fault points tried`));

  for (const [resource, scenario] of Object.entries(scenarios)) {
    it(resource, async () => {
      const tried = Object.entries(FAULTS).map(([fault, inject]) =>
        tryEveryRequest(scenario, inject).catch((error) => {
          error.message = `${fault}: ${error.message}`;
          throw error;
        }),
      );
      await Promise.allSettled(tried);
      const counts = await Promise.all(tried);
      for (const count of counts) points += count;
      // Every step and the delete make at least a read and a write. Fewer means that faults miss.
      const floor = 2 * (Object.keys(scenario.steps).length + 1) - 1;
      assert.ok(Math.min(...counts) >= floor, `only ${counts.join(", ")} points`);
    });
  }

  it("came to at least 2,000 points in all", () => assert.ok(points >= 2000, `${points} points`));
});
