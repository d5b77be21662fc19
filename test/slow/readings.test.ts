/** Runs the lifecycle tests and the histories again under each of the emulator's other readings. */
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { READINGS } from "../../emulator";
import { ROOT } from "../../scripts/tools";
import { TRAFFIC_FILE } from "../support/traffic";

const FILES = ["test/{tpu,lifecycle}/*.test.ts", "test/faults/*.test.ts"];

/** Readings that do not hide each other share a run. */
const RUNS = [
  "grantedLabels=nodesOnly,multislice=asSent,queueingPolicy=asTimes,spotAndPreemptible=spotOnly,v1Lists=refused,workerRanks=nameOrder,waitErrors=flat",
  "grantedLabels=hidden,nodeSpec=filledIn,specScheduling=refused,spotAndPreemptible=refused,workerRanks=hidden,defaultBootDisk=refused,flexExpiry=opaque",
  "lists=lagging,preemption=nodeOnly,requestIdReplay=conflict,afterRepair=changed,standardReservation=allowed",
  "queuedPatch=refused,spotPatch=refused,sliceLabels=refused,sliceWait=fails,emptyGroupUpdate=allowed",
];

describe("the lifecycle", function () {
  this.timeout(10 * 60_000);

  it("is run under every reading", () => {
    const all = Object.entries(READINGS).flatMap(([question, [, ...others]]) =>
      others.map((other) => `${question}=${other}`),
    );
    assert.deepEqual(RUNS.join().split(",").sort(), all.sort());
  });

  for (const readings of RUNS) {
    it(`holds under ${readings}`, () => {
      const env = { ...process.env, READINGS: readings, [TRAFFIC_FILE]: "" };
      const args = [
        require.resolve("mocha/bin/mocha.js"),
        "--reporter=dot",
        "--fail-zero",
        ...FILES,
      ];
      const { status, stdout, stderr } = spawnSync(process.execPath, args, {
        cwd: ROOT,
        env,
        encoding: "utf8",
      });
      assert.equal(status, 0, stdout + stderr);
    });
  }
});
