/** Runs the lifecycle tests and the histories again under each of the emulator's other readings, and through the plugin. */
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

function passes(files: string[], choices: Record<string, string>) {
  const env = { ...process.env, HISTORIES: "32", ...choices, [TRAFFIC_FILE]: "" };
  const args = [require.resolve("mocha/bin/mocha.js"), "--reporter=dot", "--fail-zero", ...files];
  const { status, stdout, stderr } = spawnSync(process.execPath, args, {
    cwd: ROOT,
    env,
    encoding: "utf8",
  });
  assert.equal(status, 0, stdout + stderr);
}

describe("the lifecycle", function () {
  this.timeout(10 * 60_000);

  it("is run under every reading", () => {
    const all = Object.entries(READINGS).flatMap(([question, [, ...others]]) =>
      others.map((other) => `${question}=${other}`),
    );
    assert.deepEqual(RUNS.join().split(",").sort(), all.sort());
  });

  for (const [index, readings] of RUNS.entries()) {
    // The first readings make no test impossible, so the plugin skips only what no plugin can do.
    const host = index === 0 ? "plugin" : "dynamic";
    it(`holds under ${readings}, through the ${host} host`, () =>
      passes(FILES, { READINGS: readings, TEST_HOST: host }));
  }

  it("holds through the plugin for the other kinds, and for the commands", () =>
    passes(["test/{vertex,cyborg,tensorflow,cli}/*.test.ts"], { TEST_HOST: "plugin" }));
});
