import assert from "node:assert/strict";
import { mock } from "node:test";
import * as pulumi from "@pulumi/pulumi";
import { workerLogsCommand } from "../../cli/commands/worker-logs";
import { clearLogs, fetchStepLogs } from "../../provider/hosts/dynamic/tensorflow";
import { recorded, replay } from "./recordings";
import { useWorkers } from "./workers";

const BIG = "72057594037927937";

describe("tensorflow: records", () => {
  const { world, address, enables, logging } = useWorkers();
  const stepsHeld = () => world.emulator.workers()[0]!.stepIds;
  let workers: string[];
  beforeEach(async () => {
    workers = [address(0)];
    await world.stack.up({ log: logging(0) });
    for (const step of [BIG, "-5"]) world.emulator.receiveTensor(0, step, { startMicros: 1e15 });
  });

  describe("fetchStepLogs and clearLogs", () => {
    it("read what a real worker sent, and lose no digit", async () => {
      const real = await replay(
        recorded.fetchFunction,
        recorded.fetchSeveral,
        recorded.clearWithId,
      );
      const at = { workers: [real.address] };
      const device = (task: number) => `/job:worker/replica:0/task:${task}/device:CPU:0`;
      try {
        const { records } = await fetchStepLogs({ ...at, stepIds: [-6161170638442697998n] });
        assert.deepEqual(records, [
          {
            worker: real.address,
            stepId: "-6161170638442697998",
            device: device(1),
            nodeName: "RecvTensor",
            startMicros: 1798216577505596,
            durationMicros: 336,
            bytes: 16,
            label: `[16B] [0.380952Mb/s] edge_5_x/RandomUniform from ${device(0)} to ${device(1)}`,
          },
        ]);
        const stepIds = ["9223372036854775807", 424242, "-5", -5n, 0];
        const several = (await fetchStepLogs({ ...at, stepIds })).records;
        assert.deepEqual(
          several.map(({ stepId }) => stepId),
          ["9223372036854775807", "-5", "0"],
        );
        await clearLogs(at);
      } finally {
        real.close();
      }
    });

    it("take the steps asked for or clear all, and leave logging on", async () => {
      assert.equal((await fetchStepLogs({ workers, stepIds: [BIG] })).records[0]?.stepId, BIG);
      assert.deepEqual((await fetchStepLogs({ workers, stepIds: [BIG] })).records, []);
      world.emulator.receiveTensor(0, "7");
      await clearLogs({ workers, stepIds: [7] });
      assert.deepEqual(stepsHeld(), ["-5"]);
      await clearLogs({ workers });
      assert.deepEqual([stepsHeld(), enables()], [[], [1, 0, 0]]);
    });

    it("refuse rounded, malformed and missing ids without a call", async () => {
      const calls = world.emulator.requests.length;
      const refusals: [any, RegExp][] = [
        [[1, Number(BIG)], /stepIds\[1\] arrived as the number .* as text or as a bigint/],
        [[2n ** 63n], /stepIds\[0\] must be a whole number from -2\^63/],
        [[1.5], /must be a whole number/],
        [[""], /must be a whole number/],
        [[], /stepIds is empty/],
      ];
      for (const [stepIds, message] of refusals) {
        await assert.rejects(fetchStepLogs({ workers, stepIds }), message);
        await assert.rejects(clearLogs({ workers, stepIds }), message);
      }
      await assert.rejects(fetchStepLogs({ workers } as any), /stepIds is required/);
      assert.equal(world.emulator.requests.length, calls);
    });

    it("call nothing in a preview", async () => {
      pulumi.runtime._setIsDryRun(true);
      try {
        assert.deepEqual((await fetchStepLogs({ workers, stepIds: [BIG] })).records, []);
        await clearLogs({ workers });
      } finally {
        pulumi.runtime._setIsDryRun(false);
      }
      assert.deepEqual(stepsHeld(), [BIG, "-5"]);
    });

    it("keep one worker's records when another fails", async () => {
      world.emulator.setWorkerState(1, "STOPPED");
      const both = [address(1), address(0)];
      const { records, failures } = await fetchStepLogs({ workers: both, stepIds: [BIG] });
      assert.deepEqual([records.length, failures.map(({ worker }) => worker)], [1, [address(1)]]);
      await assert.rejects(clearLogs({ workers: both }), /clearLogs failed: .*UNAVAILABLE/);
    });

    it("report a lost reply, where a retry would find nothing", async () => {
      world.emulator.fault({ kind: "drop" });
      await assert.rejects(fetchStepLogs({ workers, stepIds: [BIG] }), /UNAVAILABLE/);
    });
  });

  describe("worker-logs", () => {
    async function run(...words: string[]) {
      const printed: string[] = [];
      for (const stream of ["log", "error"] as const) {
        mock.method(console, stream, (text: string) => printed.push(text));
      }
      const command = workerLogsCommand().parseAsync([...workers, ...words], { from: "user" });
      await command.catch(({ message }) => printed.push(`error: ${message}`));
      mock.restoreAll();
      return printed.join("\n");
    }

    it("prints a table, then says why nothing is left", async () => {
      const lines = (await run("--step", "-5,3", "--step", BIG)).split("\n");
      assert.match(lines[0]!, /^WORKER +STEP +START +MICROSECONDS +BYTES +TRANSFER$/);
      assert.match(lines[1]!, / -5 +2001-09-09T01:46:40.000Z +400 +16 +\[16B\]/);
      assert.match(lines[2]!, new RegExp(`^${address(0)} +${BIG} `));
      assert.match(await run("--step", BIG), /^No records/);
    });

    it("prints JSON with ids as strings, and clears without turning logging off", async () => {
      assert.equal(JSON.parse(await run("--json", "--step", BIG))[0].stepId, BIG);
      assert.equal(await run("--clear"), "");
      assert.deepEqual([stepsHeld(), enables()], [[], [1, 0, 0]]);
    });

    it("lets no text from a worker drive the terminal", async () => {
      const tensor = "\u001b[2J\u009b31m\u202e";
      for (const step of ["1", "2"]) world.emulator.receiveTensor(0, step, { tensor });
      const [table, json] = [await run("--step", "1"), await run("--step", "2", "--json")];
      world.emulator.fault({ kind: "status", status: 500, message: tensor });
      for (const text of [table, json, await run("--step", "1")]) {
        assert.match(text, /^[ -~\n]*\\u001b\[2J[ -~\n]*$/);
      }
      assert.ok(JSON.parse(json)[0].label.includes(tensor));
    });

    it("prints what it got before it fails for another worker", async () => {
      world.emulator.setWorkerState(1, "STOPPED");
      assert.match(await run(address(1), "--step", BIG), /\[16B\].*\nerror: .* UNAVAILABLE/);
    });

    it("asks for steps", async () => {
      assert.match(await run(), /error: Give --step/);
      assert.match(await run("--step", "1e3"), /error: stepIds\[0\] must be a whole number/);
    });
  });
});
