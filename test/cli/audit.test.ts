import assert from "node:assert/strict";
import { parse } from "yaml";
import { adopt } from "../../cli/commands/adopt";
import { audit } from "../../cli/commands/audit";
import { vmKind } from "../../provider/tpu/vm";
import { writes, writesBeyondLabels } from "../support/emulator";
import { TestStack, ZONE } from "../support/stack";
import { until } from "../support/until";
import { countIn, handMadeNode, handMadeRequest, job, OTHER_ZONE, request, vm } from "./fixtures";
import { outcome, useStandIn } from "./stand-in";

describe("audit", () => {
  const world = useStandIn();
  const run = (json = false) =>
    outcome((screen) => audit(world.stack, { preview: true, json }, screen));

  async function names() {
    const { code, stdout } = await run(true);
    const { unchecked, ...sections } = JSON.parse(stdout);
    const found = Object.entries<any[]>(sections)
      .filter(([, findings]) => findings.length > 0)
      .map(([section, findings]) => [section, findings.map(({ name }) => name)]);
    return { code, ...Object.fromEntries(found) };
  }

  it("reports missing, unmanaged and blocked apart after drift by hand, and the strays can be adopted", async () => {
    const { emulator, engine, stack } = world;
    const members = (count: number) =>
      Object.fromEntries(Array.from({ length: count }, (_, at) => [`m${at}`, vm(`m${at}`)]));
    emulator.setQuota(ZONE, 8 * 8);
    await engine.up(members(8));
    await assert.rejects(engine.up(members(9)), /quota/i);
    stack.upFailed = true;
    for (const name of ["m2", "m5"]) {
      emulator.remove(name);
      await handMadeNode(emulator, `${name}-again`);
    }
    const mark = emulator.requests.length;
    assert.deepEqual(await names(), {
      code: 2,
      missing: ["m2", "m5"],
      blocked: ["m8"],
      unmanaged: ["m2-again", "m5-again"],
    });

    const { stdout } = await outcome((screen) => adopt(stack, {}, screen));
    const strays = Object.entries<any>(parse(stdout)["accelerators:tpuVms"]);
    const { m2, m5, ...rest } = members(8);
    await engine.up({
      ...rest,
      ...Object.fromEntries(strays.map(([name, args]) => [name, { kind: vmKind, args }])),
    });
    assert.deepEqual(await names(), { code: 0 });
    assert.deepEqual(writesBeyondLabels(emulator, mark), []);
  });

  it("finds leaks in any zone, and prints what would remove them", async () => {
    const { emulator, engine } = world;
    emulator.setJobMs(null);
    await engine.up({ a: vm("a", { zone: OTHER_ZONE }), b: request("b"), c: job("c") });
    await TestStack.on(emulator).up({ theirs: vm("theirs") });
    engine.state.clear();
    engine.program = {};
    const mark = emulator.requests.length;
    const { code, stdout } = await run();
    assert.equal(code, 2);
    assert.match(stdout, /gcloud compute tpus tpu-vm delete a --zone=us-west4-a --project=demo/);
    assert.match(stdout, /gcloud compute tpus queued-resources delete b --force/);
    assert.match(stdout, /gcloud ai custom-jobs cancel \d+/);
    assert.doesNotMatch(stdout, /theirs|Unmanaged|tpu-vm delete b/);
    assert.deepEqual(writes(emulator, mark), []);
  });

  it("names dead requests whoever made them, and fails for neither those nor a queue", async () => {
    const { emulator, engine } = world;
    emulator.setCapacity(ZONE, 0);
    await handMadeRequest(emulator, "old");
    emulator.failQueued("old");
    await engine.up({ a: request("a", { waitUntil: "SUBMITTED" }) });
    await until(() => countIn(emulator, "FAILED") === 1);
    assert.deepEqual(await names(), { code: 0, deadRequests: ["old"], blocked: ["a"] });
  });

  it("does not take a namesake made by hand for the declared node", async () => {
    await world.engine.up({ a: vm("a") });
    world.emulator.remove("a");
    await handMadeNode(world.emulator, "a");
    assert.deepEqual(await names(), { code: 2, missing: ["a"], unmanaged: ["a"] });
  });

  it("counts what was never created as missing", async () => {
    world.engine.program = { a: vm("a") };
    assert.deepEqual(await names(), { code: 2, missing: ["a"] });
  });

  it("says when a zone or the program could not be checked", async () => {
    await world.engine.up({ a: vm("a") });
    world.emulator.setUnreachable([ZONE]);
    world.stack.uncreated = () => Promise.reject(new Error("a typo"));
    const { code, stdout, stderr } = await run();
    assert.deepEqual([code, stdout], [3, ""]);
    assert.match(stderr, /could not be previewed: a typo\n.*us-central1-a could not be reached/);
  });
});
