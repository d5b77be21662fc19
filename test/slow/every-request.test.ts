/**
 * Fails the Nth request of each step, for every N and in every way, then runs the step again. Pools and
 * slices read so much that their reads share the faults out between them, unless `EVERY_READ` is set.
 */
import assert from "node:assert/strict";
import { FAULTS } from "../faults/inject";
import { poolScenarios } from "../faults/pool-scenarios";
import { type Scenario, scenarios } from "../faults/scenarios";
import { type Series, sweep } from "../faults/sweep";

const EVERY: Series[] = [{ first: 0, stride: 1 }];
const WRITES = ["POST", "PATCH", "DELETE"].map((method) => ({ method, first: 0, stride: 1 }));
const SHARED = Object.keys(FAULTS).filter((fault) => fault !== "abandoned");

function seriesFor({ isPool, readsMuch = isPool }: Scenario, fault: string): Series[] {
  if (!readsMuch || process.env.EVERY_READ || !SHARED.includes(fault)) return EVERY;
  return [...WRITES, { method: "GET", first: SHARED.indexOf(fault), stride: SHARED.length }];
}

describe("every fault at every request", function () {
  this.timeout(600_000);
  let points = 0;
  after(() => console.log(`    ${points} fault points tried`));

  for (const [resource, scenario] of Object.entries({ ...scenarios, ...poolScenarios })) {
    it(resource, async () => {
      const tried = Object.entries(FAULTS).map(([fault, inject]) =>
        sweep(scenario, inject, seriesFor(scenario, fault)).catch((error) => {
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
