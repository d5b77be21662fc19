import assert from "node:assert/strict";
import { plan, type PlanOptions } from "../../cli/commands/plan";
import { ONE_HOST, pool, slice, slicePool } from "../support/declare";
import { preempted, writes } from "../support/emulator";
import { type Program, ZONE } from "../support/stack";
import { usePrices } from "./billing";
import { job, OTHER_ZONE, request, SLICE, vm } from "./fixtures";
import { outcome } from "./stand-in";

const BIGGER = { acceleratorType: "v5litepod-16" };
const sweep = (args: object = {}) =>
  pool({ size: 2, minReady: 1, zones: [ZONE], spot: true, ...args });

describe("plan", () => {
  const world = usePrices();
  function run(program: Program, options: PlanOptions = {}) {
    world.engine.program = program;
    return outcome((screen) => plan(world.stack, options, screen));
  }
  /** The exit code, and each resource's action with the chips under each heading. */
  async function gist(program: Program, options: PlanOptions = {}) {
    const { code, stdout } = await run(program, { ...options, json: true });
    const lines = JSON.parse(stdout).resources.map(({ name, action, ...rest }: any) =>
      [
        name,
        action,
        ...Object.entries<any>(rest).flatMap(([key, one]) =>
          one.count ? `${key}=${one.chips}` : [],
        ),
      ].join(" "),
    );
    return [code, ...lines];
  }

  it("says what is asked for, changed and given up, in chips and money, and changes nothing", async () => {
    const { emulator, engine } = world;
    await engine.up({
      edited: vm("edited"),
      gone: vm("gone"),
      grown: vm("grown"),
      same: vm("same"),
    });
    const mark = emulator.requests.length;
    const program = {
      edited: vm("edited", { labels: { a: "b" } }),
      grown: vm("grown", BIGGER),
      same: vm("same"),
      sweep: sweep(),
    };
    const { code, stdout } = await run(program);
    assert.equal(code, 2);
    assert.deepEqual(stdout.replace(/ {2,}/g, " | ").split("\n"), [
      "RESOURCE | ACTION | TYPE | ASKED FOR | CHANGED IN PLACE | GIVEN UP | NOTE",
      "edited | update | v5litepod-8 spot | 8 chips, $2.87/h | labels",
      "gone | delete | v5litepod-8 spot | 8 running chips, $2.87/h",
      "grown | replace | v5litepod-8 spot to v5litepod-16 spot | 16 chips, $5.75/h | 8 running chips, $2.87/h | acceleratorType",
      "sweep | create | v5litepod-8 spot | 16 chips, $5.75/h | Asks for 2 members: 2 in us-central1-a.",
      "Total | 32 chips, $11.50/h | 8 chips, $2.87/h | 16 running chips, $5.75/h",
      "",
      "This gives up 16 running chips. Once all runs, the stack costs $5.75 an hour more.",
      "",
    ]);
    assert.deepEqual(writes(emulator, mark), []);
    await engine.up(program);
    assert.deepEqual(await gist(program, { refresh: true }), [0]);
  });

  it("goes by what a pool's planner would do", async () => {
    const { emulator, engine } = world;
    emulator.setCapacity(ZONE, 2);
    const three = (args: object = {}) => ({ p: sweep({ size: 3, minReady: 2, ...args }) });
    await engine.up(three());
    const node = { ...SLICE, ...BIGGER };
    assert.deepEqual(await gist(three({ size: 5 })), [0, "p update asked=16"]);
    assert.deepEqual(await gist(three({ size: 2 })), [0, "p update withdrawn=8"]);
    assert.deepEqual(await gist(three({ size: 1, minReady: 1 })), [
      2,
      "p update givenUp=8 withdrawn=8",
    ]);
    assert.deepEqual(await gist(three({ node: { ...SLICE, labels: { a: "b" } } })), [
      0,
      "p update changed=24",
    ]);
    assert.deepEqual(await gist(three({ node })), [0, "p update asked=16 withdrawn=8"]);
    assert.deepEqual(await gist(three({ node, updatePolicy: { type: "PROACTIVE" } })), [
      2,
      "p update asked=48 givenUp=16 withdrawn=8",
    ]);
    assert.deepEqual(await gist(three({ moveAfter: "1h" })), [0, "p record"]);
    assert.deepEqual(await gist({ p: slicePool({ size: 3, slice: ONE_HOST }) }), [
      2,
      "p replace asked=12 givenUp=16 withdrawn=8",
    ]);
    assert.deepEqual(await gist({}), [2, "p delete givenUp=16 withdrawn=8"]);
  });

  it("counts as given up only what runs now, and is not kept or handed on", async () => {
    const { emulator, engine } = world;
    emulator.setCapacity(OTHER_ZONE, 0);
    await engine.up({
      dead: vm("dead"),
      handed: vm("handed"),
      kept: { ...vm("kept"), retain: true },
      queued: request("queued", { zone: OTHER_ZONE, waitUntil: "SUBMITTED" }),
    });
    await preempted(emulator, "dead");
    assert.deepEqual(await gist({ heir: vm("handed", { adopt: true }) }), [
      0,
      "dead delete",
      "handed delete",
      "heir adopt",
      "kept delete",
      "queued delete withdrawn=8",
    ]);
  });

  it("counts a stop, a start, a slice and a running job", async () => {
    const { emulator, engine } = world;
    emulator.setJobMs();
    const power = (name: string, desiredState?: string, more = {}) =>
      vm(name, { schedulingConfig: undefined, desiredState, ...more });
    const before = {
      on: power("on"),
      off: power("off", "STOPPED"),
      j: { ...job("j"), args: { ...job("j").args, waitUntil: "RUNNING" } },
    };
    await engine.up(before);
    assert.deepEqual(
      await gist({ ...before, on: power("on", "STOPPED"), off: power("off", "RUNNING") }),
      [2, "off update asked=8", "on update givenUp=8"],
    );
    assert.deepEqual(await gist({ on: before.on, s: slice({ acceleratorType: "v5p-32" }) }), [
      2,
      "j delete givenUp=0",
      "off delete discarded=8",
      "s create asked=16",
    ]);
  });

  it("tells of a loss that only a refresh would mend", async () => {
    await world.engine.up({ a: vm("a") });
    world.emulator.preempt("a");
    assert.match((await run({ a: vm("a") })).stdout, /^No changes.\na is PREEMPTED.*--refresh/);
    assert.deepEqual(await gist({ a: vm("a") }, { refresh: true }), [0, "a replace asked=8"]);
  });

  it("exits with 3 when the cloud cannot be read, and with an error for a mistake or a refusal", async () => {
    const { emulator, engine } = world;
    await engine.up({ a: vm("a") });
    await assert.rejects(
      run({ a: vm("a", { ...BIGGER, allowReplace: false }) }),
      /allowReplace.*gives up 8 running chips/,
    );
    emulator.fault({ kind: "status", status: 403, path: "/v2/", times: 1000 });
    assert.deepEqual(await gist({ a: vm("a") }), [3]);
    assert.deepEqual(await gist({}), [3, "a delete givenUp=8"]);
    const { code, stderr } = await run({ a: vm("a", BIGGER) });
    assert.deepEqual([code, /There is no plan/.test(stderr)], [3, true]);
    emulator.clearFaults();
    await engine.destroy();
    emulator.setUnreachable([ZONE]);
    assert.equal((await gist({ p: sweep() }))[0], 3);
  });

  it("is not stopped by a missing price, and never takes one for nothing", async () => {
    world.emulator.setDisabledApis(["cloudbilling.googleapis.com"]);
    const { code, stdout } = await run({
      spot: vm("spot"),
      dear: vm("dear", { schedulingConfig: undefined }),
    });
    assert.equal(code, 0);
    assert.match(
      stdout,
      /8 chips, \$9.60\*\/h[^]*8 chips, no price[^]*16 chips, over \$9.60\*\/h[^]*change in cost is not known[^]*list prices of/,
    );
  });

  it("writes Markdown in which names stay text", async () => {
    const { stdout } = await run({ "a|<b>@team": vm("a") }, { markdown: true });
    assert.deepEqual(stdout.split("\n").slice(0, 5), [
      "**Nothing that runs is given up. Once all runs, the stack costs \\$2.87 an hour more.**",
      "",
      "| Resource | Action | Type | Asked for | Changed in place | Given up | Note |",
      "| --- | --- | --- | --- | --- | --- | --- |",
      "| a\\|\\<b\\>@&#8203;team | create | v5litepod-8 spot | 8 chips, \\$2.87/h |  |  |  |",
    ]);
  });
});
