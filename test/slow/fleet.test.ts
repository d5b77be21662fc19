import assert from "node:assert/strict";
import { OTHER_ZONE, V5E } from "../support/declare";
import { writes } from "../support/emulator";
import { useProject } from "../support/engine";
import { ZONE } from "../support/stack";
import { until } from "../support/until";

describe("the real engine, with a fleet", () => {
  const world = useProject();

  it("creates, heals, resizes and destroys it, touching only the members concerned", async () => {
    const { emulator, project } = world;
    const fleet = (size: unknown) => ({
      fleets: { f: { name: "f", size, zones: [ZONE, OTHER_ZONE], spot: "true", node: V5E } },
    });
    const states = () => emulator.queuedResources().map(({ state }) => state.state);
    const touched = async (run: () => Promise<unknown>) => {
      const since = emulator.requests.length;
      await run();
      return writes(emulator, since)
        .map((line) => `${line.split(" ")[0]} ${/f-\d/.exec(line)}`)
        .sort();
    };
    project.program("exports.members = fromConfig().fleets.f.members;");
    project.configure(fleet(4));
    emulator.setQuota(ZONE, 24);
    await project.up();
    await until(() => states().every((state) => state === "ACTIVE"));

    for (const name of ["f-1", "f-2"]) emulator.preempt(name);
    await until(() => states().filter((state) => state === "SUSPENDED").length === 2);
    const healed = await touched(() => project.up("--refresh"));
    assert.deepEqual([...new Set(healed)], ["DELETE f-1", "DELETE f-2", "POST f-1", "POST f-2"]);

    project.configure(fleet("5"));
    assert.deepEqual([...new Set(await touched(() => project.up("--refresh")))], ["POST f-4"]);
    const { members } = (await project.resources())["test-dev"].outputs;
    assert.deepEqual(members.map(({ zone }: any) => zone).sort(), [
      OTHER_ZONE,
      OTHER_ZONE,
      ZONE,
      ZONE,
      ZONE,
    ]);
    assert.deepEqual(
      [members[0].name, members[0].state, members[0].hosts.length],
      ["f-0", "ACTIVE", 1],
    );

    project.configure(fleet(3));
    assert.deepEqual(await touched(() => project.up()), ["DELETE f-3", "DELETE f-4"]);
  });
});
