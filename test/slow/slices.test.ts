import assert from "node:assert/strict";
import { ONE_HOST, OTHER_ZONE, TWO_HOSTS } from "../support/declare";
import { DESTROY, useProject } from "../support/engine";
import { runningIn, slicesIn } from "../support/slices";
import { ZONE } from "../support/stack";

describe("slices, with the real engine", () => {
  const world = useProject();

  it("leave a full zone, come back after a preemption, and outlive a kill between parts", async () => {
    const { emulator, project } = world;
    const common = { zones: [ZONE, OTHER_ZONE], spot: true, moveAfter: "2s" };
    const slices = { one: { ...common, ...ONE_HOST }, two: { ...common, ...TWO_HOSTS } };
    const places = () => runningIn(emulator).map(({ hosts, zone }) => `${hosts} in ${zone}`);
    project.configure({ slices });
    emulator.setCapacity(ZONE, 0);
    const output = await project.up();
    assert.match(output, /Passed over us-central1-a: .*ZONE_RESOURCE_POOL_EXHAUSTED/);
    assert.match(output, /Passed over us-central1-a: after \S+ it was still ACTIVATING: /);
    assert.deepEqual(places(), [`1 in ${OTHER_ZONE}`, `2 in ${OTHER_ZONE}`]);
    await project.assertConverged();

    emulator.setCapacity(ZONE, undefined);
    for (const { id } of slicesIn(emulator)) emulator.preempt(id);
    await project.up("--refresh");
    assert.equal(places().length, 2);
    assert.equal((await project.resources()).two.outputs.hosts.length, 2);

    project.configure({ slices: { ...slices, three: TWO_HOSTS } });
    emulator.fault({ kind: "hang", method: "POST", path: "instanceGroupManagers$" });
    await project.killUp(() => emulator.requests.some(({ fault }) => fault === "hang"));
    emulator.clearFaults();
    assert.deepEqual([emulator.templates().length, emulator.groups().length], [2, 1]);
    assert.match(await project.fails(...DESTROY), /instance-templates delete three-/);
    await project.up();
    assert.deepEqual([places().length, emulator.templates().length], [3, 2]);
    assert.ok(emulator.requests.every(({ path }) => path.startsWith("/compute/")));
  });
});
