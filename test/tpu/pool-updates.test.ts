import assert from "node:assert/strict";
import { OTHER_ZONE, pool, V5E } from "../support/declare";
import { letListsCatchUp, preempted, useStack, writes } from "../support/emulator";
import {
  extremesDuring,
  membersIn,
  namesIn,
  NEW_RUNTIME,
  reaches,
  zonesIn,
} from "../support/pools";
import { itUnless, NO_LABELS, NO_PATCH } from "../support/readings";
import { ZONE } from "../support/stack";

const newer = { runtimeVersion: NEW_RUNTIME };
const PROACTIVE = { type: "PROACTIVE" };

describe("a change to a pool", () => {
  const world = useStack();
  const said = () => world.stack.logs.map(({ message }) => message).join("\n");
  const up = (args = {}, options = {}) => world.stack.up({ sweep: pool(args, options) });
  const runtimes = () => membersIn(world.emulator).map(({ runtime }) => runtime);
  const upToDate = () => world.stack.outputs("sweep").members.map((one: any) => one.upToDate);
  const labels = () =>
    world.emulator.nodes().map((node: any) =>
      Object.keys(node.labels)
        .filter((key) => !key.startsWith("pulumi-"))
        .sort()
        .join(),
    );

  itUnless(NO_PATCH, NO_LABELS)(
    "is made in place where it can be, on late arrivals too",
    async () => {
      const { emulator, stack } = world;
      emulator.setCapacity(ZONE, 2);
      await up({ minReady: 2, node: { labels: { old: "1" } } });
      await reaches(emulator, 2, 1);
      const names = namesIn(emulator);
      const node = emulator.nodes()[0]!;
      emulator.edit(node.name, { labels: { theirs: "1" } });
      await up({ node: { labels: { fresh: "1" } } });
      assert.match(said(), /Changes 3 members in place, 1 of them on arrival/);
      assert.deepEqual(labels().sort(), ["fresh", "fresh,theirs"]);
      assert.deepEqual(upToDate().sort(), [false, true, true]);
      await stack.assertConverged();

      emulator.setCapacity(ZONE, undefined);
      await reaches(emulator, 3);
      await stack.up();
      assert.deepEqual(labels().sort(), ["fresh", "fresh", "fresh,theirs"]);
      assert.deepEqual(namesIn(emulator), names);
      assert.equal(stack.outputs("sweep").__pool.legacy, undefined);
    },
  );

  itUnless(NO_PATCH)("writes new metadata once, whether or not the service shows it", async () => {
    const { emulator, stack } = world;
    await up({ size: 2, minReady: 2, node: { metadata: { a: "1" } } });
    const mark = emulator.requests.length;
    await up({ size: 2, node: { metadata: { a: "2" } } });
    await stack.up();
    assert.equal(writes(emulator, mark).filter((one) => /^PATCH.*metadata/.test(one)).length, 2);
  });

  it("fails with the service's reason where it is refused, and deletes nothing", async () => {
    const { emulator } = world;
    await up({ size: 1, minReady: 1 });
    const names = namesIn(emulator);
    emulator.fault({
      kind: "status",
      status: 400,
      method: "PATCH",
      message: "Not now",
      times: Infinity,
    });
    await assert.rejects(
      up({ size: 1, node: { tags: ["ssh"] } }),
      /could not update sweep-0.*Not now/,
    );
    await up({ size: 1 });
    assert.deepEqual(namesIn(emulator), names);
  });

  itUnless(NO_PATCH, NO_LABELS)(
    "undoes an edit by hand, unless ignoreChanges names it",
    async () => {
      const { emulator } = world;
      const args = { size: 1, minReady: 1, node: { labels: { team: "a" } } };
      const team = () => (emulator.nodes()[0] as any).labels.team;
      await up(args, { ignoreChanges: ["node.labels"] });
      emulator.edit(emulator.nodes()[0]!.name, { labels: { team: "b" } });
      assert.deepEqual(await up(args, { ignoreChanges: ["node.labels"] }), { sweep: "same" });
      await up(args);
      assert.equal(team(), "a");
    },
  );

  it("leaves running members alone by default, and reaches those that wait or are remade", async () => {
    const { emulator, stack } = world;
    emulator.setCapacity(ZONE, 2);
    await up({ minReady: 2 });
    await reaches(emulator, 2, 1);
    const running = membersIn(emulator).filter(({ state }) => state === "ACTIVE");
    await up({ node: newer });
    assert.match(
      stack.warnings(),
      /Asks again for 1 waiting member.*Leaves 2 members running without the change of node.runtimeVersion/,
    );
    assert.deepEqual(
      membersIn(emulator).filter(({ runtime }) => runtime !== NEW_RUNTIME),
      running,
    );
    assert.equal(membersIn(emulator).length, 3);
    await stack.assertConverged();

    emulator.setCapacity(ZONE, undefined);
    await preempted(emulator, running[0]!.name);
    await up({ node: newer, minReady: 3 });
    assert.deepEqual(upToDate().sort(), [false, true, true]);
  });

  it("costs nothing when it is undone, or only respelt", async () => {
    const { emulator } = world;
    await up({ minReady: 3 });
    const mark = emulator.requests.length;
    await up({ node: newer });
    const respelt = {
      acceleratorType: undefined,
      acceleratorConfig: { type: "V5LITE_POD", topology: "2x4" },
    };
    await up({ node: respelt, updatePolicy: PROACTIVE, moveAfter: "1h", name: "other" });
    assert.deepEqual(writes(emulator, mark), []);
    assert.deepEqual(upToDate(), [true, true, true]);
  });

  it("sees an argument that was taken out", async () => {
    await up({
      size: 1,
      minReady: 1,
      node: { serviceAccount: { email: "a@b.iam.gserviceaccount.com" } },
    });
    await up({ size: 1 });
    assert.deepEqual(upToDate(), [false]);
    await up({
      size: 1,
      minReady: 1,
      updatePolicy: PROACTIVE,
      runDuration: { maxRunDuration: "5h" },
    });
    await up({ size: 1 });
    assert.deepEqual(upToDate(), [false]);
  });

  describe("under PROACTIVE", () => {
    it("deletes a member only once its successor runs", async () => {
      const { emulator, stack } = world;
      await up({ minReady: 3 });
      const seen = await extremesDuring(emulator, () =>
        up({ node: newer, updatePolicy: PROACTIVE, minReady: 3 }),
      );
      assert.match(
        stack.warnings(),
        /Replaces 3 running members \(24 chips, v5litepod-8, spot\) for a change of node.runtimeVersion/,
      );
      assert.deepEqual([seen.alive, seen.fewestRunning], [4, 3]);
      assert.deepEqual(runtimes(), Array(3).fill(NEW_RUNTIME));
    });

    it("gives up nothing while there is no room for a successor", async () => {
      const { emulator } = world;
      await up({ minReady: 3 });
      emulator.setCapacity(ZONE, 3);
      await up({ node: newer, updatePolicy: PROACTIVE });
      await reaches(emulator, 3, 1);
      assert.match(said(), /3 members still to be replaced/);
    });

    it("makes way within maxUnavailable, when quota is tight", async () => {
      const { emulator, stack } = world;
      emulator.setQuota(ZONE, 24);
      await up({ minReady: 3 });
      await up({ node: newer, updatePolicy: PROACTIVE });
      assert.match(stack.warnings(), /no room for a successor.*maxUnavailable/);
      const updatePolicy = { ...PROACTIVE, maxUnavailable: 1, maxSurge: 0 };
      const seen = await extremesDuring(emulator, () =>
        up({ node: newer, updatePolicy, minReady: 3 }),
      );
      assert.deepEqual([seen.alive, seen.fewestRunning], [3, 2]);
      assert.deepEqual(runtimes(), Array(3).fill(NEW_RUNTIME));
    });

    it("counts a zone that is taken out as a change", async () => {
      await up({ size: 2, minReady: 2 });
      await up({ size: 2, zones: [OTHER_ZONE] });
      assert.deepEqual(zonesIn(world.emulator), { [ZONE]: 2 });
      await up({ size: 2, zones: [OTHER_ZONE], updatePolicy: PROACTIVE, minReady: 2 });
      assert.deepEqual(zonesIn(world.emulator), { [OTHER_ZONE]: 2 });
    });

    it("stops when the new members keep failing, and recovers when the change is undone", async () => {
      const { emulator } = world;
      await up({ minReady: 3 });
      const names = namesIn(emulator);
      emulator.setCapacity(ZONE, 3);
      const failing = setInterval(() => {
        for (const { name, state } of membersIn(emulator))
          if (state === "WAITING_FOR_RESOURCES")
            emulator.failQueued(name, { code: 3, message: "Bad image" });
      }, 2);
      const rollout = up({ node: newer, updatePolicy: PROACTIVE, minReady: 3 });
      await assert
        .rejects(rollout, /the rollout has stopped.*Bad image/)
        .finally(() => clearInterval(failing));
      assert.equal(writes(emulator).filter((one) => one.startsWith("POST")).length, 6);
      letListsCatchUp(emulator);
      await up({ updatePolicy: PROACTIVE });
      assert.deepEqual(namesIn(emulator), names);
    });

    it("is refused by allowReplace: false", async () => {
      const { emulator, stack } = world;
      await up({ minReady: 3, allowReplace: false });
      await assert.rejects(
        stack.preview({
          sweep: pool({ node: newer, updatePolicy: PROACTIVE, allowReplace: false }),
        }),
        /allowReplace is false.*A change of node.runtimeVersion gives up 3 running members/,
      );
      assert.deepEqual(runtimes(), Array(3).fill(V5E.runtimeVersion));
      await up({ size: 2, allowReplace: false });
      assert.equal(membersIn(emulator).length, 2);
    });
  });
});
