import assert from "node:assert/strict";
import { emulatorCommand } from "../../cli/commands/emulator";
import { type Emulator, startEmulator } from "../../emulator";
import { until } from "../support/until";
import { type Exchange, recorded, send } from "../tensorflow/recordings";

describe("emulator: TensorFlow workers", () => {
  let emulator: Emulator;
  before(async () => (emulator = await startEmulator({ workers: 2 })));
  beforeEach(() => emulator.reset());
  after(() => emulator.close());

  const worker = () => emulator.workers()[1]!;
  const call = (exchange: Exchange, signal?: AbortSignal) =>
    send(worker().address, exchange, signal);
  const receive = (stepId: string, startMicros?: number, durationMicros?: number) =>
    emulator.receiveTensor(1, stepId, { tensor: "probe", startMicros, durationMicros });
  async function answersAsRecorded(...exchanges: Exchange[]) {
    for (const exchange of exchanges) assert.equal(await call(exchange), exchange.response);
  }

  it("gives the recorded status, with an incarnation that only a restart changes", async () => {
    const first = worker().incarnation;
    const expected = Buffer.from(recorded.status.response!, "base64");
    expected.writeBigUInt64LE(BigInt(first), expected.length - 19);
    const status = { ...recorded.status, response: expected.toString("base64") };
    await answersAsRecorded(status, recorded.enable, status);
    receive("1");
    emulator.restartWorker(1);
    assert.notEqual(worker().incarnation, first);
    assert.deepEqual([worker().enables, worker().stepIds], [0, []]);
  });

  it("counts enables down to zero, and takes an empty request or a lone clear as a disable", async () => {
    const counts = [];
    for (const name of [
      ...["disable", "enableAndDisable", "enable", "enable", "enableAndClear", "enableAndDisable"],
      ...["clearWithId", "fetchRounded", "empty", "clearAlone", "disable", "disable"],
    ]) {
      await answersAsRecorded(recorded[name as keyof typeof recorded]);
      counts.push(worker().enables);
    }
    assert.deepEqual(counts, [0, 0, 1, 2, 3, 3, 3, 3, 2, 1, 0, 0]);
  });

  it("repeats the latest enable or disable for each session", async () => {
    await call(recorded.enable);
    emulator.openSession(1);
    assert.equal(worker().enables, 2);
    await call(recorded.disable);
    emulator.openSession(1);
    assert.equal(worker().enables, 0);
  });

  it("gives the recorded bytes for each fetch, once", async () => {
    await call(recorded.enable);
    receive("72057594037927937", 1798216558374793, 449);
    receive("0", 1798216558437652, 272);
    receive("-5", 1798216558427286, 402);
    receive("9223372036854775807", 1798216558419958, 371);
    receive("1005", 1798216624768145, 862);
    receive("1005", 1798216624781874, 423);
    receive("1039", 1798216558893048, 303);
    receive("2");
    const { disable, fetchRounded, fetch, fetchSeveral, fetchTwoTransfers } = recorded;
    await answersAsRecorded(disable, fetchRounded, fetch, fetchSeveral, fetchTwoTransfers);
    assert.equal(await call(fetch), "");
    await answersAsRecorded(recorded.fetchAndClear);
    assert.deepEqual(worker().stepIds, []);
  });

  it("records only while on, and loses all at the 1025th step", async () => {
    receive("1");
    assert.deepEqual(worker().stepIds, []);
    await call(recorded.enable);
    for (let step = 1; step <= 1024; step++) receive(String(step));
    assert.equal(worker().stepIds.length, 1024);
    receive("1025");
    assert.deepEqual(worker().stepIds, []);
  });

  it("refuses a truncated request", () =>
    assert.rejects(call(recorded.truncated), recorded.truncated.error));

  it("applies on resuming an enable whose caller gave up", async () => {
    emulator.setWorkerState(1, "PAUSED");
    const caller = new AbortController();
    void until(() => emulator.requests.length > 0).then(() => caller.abort());
    await assert.rejects(call(recorded.enable, caller.signal), /CANCELLED/);
    assert.equal(worker().enables, 0);
    emulator.setWorkerState(1, "RUNNING");
    assert.equal(worker().enables, 1);
  });

  it("refuses connections while stopped, and comes back on its port", async () => {
    emulator.setWorkerState(1, "STOPPED");
    await assert.rejects(call(recorded.status), { code: 14, details: /ECONNREFUSED/ });
    assert.ok(await send(emulator.workers()[0]!.address, recorded.status));
    emulator.setWorkerState(1, "RUNNING");
    await answersAsRecorded(recorded.enable);
  });

  it("follows the fault rules, and logs its calls", async () => {
    emulator.fault({ kind: "status", status: 429 });
    emulator.fault({ kind: "refuse" });
    emulator.fault({ kind: "drop", path: "Logging" });
    await assert.rejects(call(recorded.enable), { code: 8 });
    await assert.rejects(call(recorded.enable), { code: 14 });
    await assert.rejects(call(recorded.enable), { code: 14 });
    assert.equal(worker().enables, 1);
    const { path, headers, body, status } = emulator.requests.at(-1)!;
    assert.deepEqual(
      [path, headers.host, body, status],
      ["/tensorflow.WorkerService/Logging", worker().address, { enableRpcLogging: true }, 200],
    );
  });

  it("is controlled from the command line", async () => {
    const run = (...words: string[]) =>
      emulatorCommand().parseAsync([...words, "--url", emulator.url], { from: "user" });
    await call(recorded.enable);
    await run("receive-tensor", "1", "-6161170638442697998");
    assert.deepEqual(worker().stepIds, ["-6161170638442697998"]);
    await run("restart-worker", "1");
    assert.equal(worker().enables, 0);
    await assert.rejects(run("restart-worker", "2"), /no worker 2: --workers is 2/);
    await assert.rejects(run("receive-tensor", "1", "9223372036854775808"), /not a step id/);
  });
});
