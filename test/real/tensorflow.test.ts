import assert from "node:assert/strict";
import { clearLogs, fetchStepLogs } from "../../provider/hosts/dynamic/tensorflow";
import { pulumiFolder } from "../../scripts/tools";
import { command } from "../cli/engine";
import { ENGINE_TIMEOUT, Project } from "../support/engine";
import { describeIsolated } from "./namespace";
import {
  installTensorFlow,
  startWorker,
  transfer,
  type Worker,
  WORKERS,
} from "./tensorflow-cluster";

const prepare = () => Promise.all([installTensorFlow(), pulumiFolder()]);

describeIsolated("real TensorFlow workers", { file: __filename, prepare }, function () {
  this.timeout(ENGINE_TIMEOUT).bail(true);
  let project: Project;
  let sender: Worker;
  let receiver: Worker;

  const step = () => transfer(sender, receiver);
  const recordsOf = async (stepId: string) =>
    (await fetchStepLogs({ workers: WORKERS, stepIds: [stepId] })).records;
  const declare = (more = "") =>
    project.program(`
      const logging = new tensorflow.WorkerLogging("logging", { workers: ${JSON.stringify(WORKERS)} });
      ${more}
    `);

  before(async () => {
    [sender, receiver, project] = await Promise.all([
      startWorker(0),
      startWorker(1),
      Project.create({}),
    ]);
  });
  after(async () => {
    await Promise.all([sender?.stop(), receiver?.stop()]);
    project?.remove();
  });

  it("record nothing at first", async () => {
    assert.deepEqual(await recordsOf(await step()), []);
  });

  it("record a transfer after pulumi up, and hand it over once", async () => {
    declare();
    await project.up();
    const stepId = await step();
    const [sum, operand] = await recordsOf(stepId);
    assert.deepEqual([operand?.worker, operand?.stepId, operand?.bytes], [WORKERS[1], stepId, 16]);
    assert.match(operand!.label, /from \S+task:0\S+ to \S+task:1/);
    assert.deepEqual([sum?.worker, sum?.bytes], [WORKERS[0], 4]);
    assert.deepEqual(await recordsOf(stepId), []);
  });

  it("go on logging after a clear, and answer worker-logs", async () => {
    const cleared = await step();
    for (let times = 0; times < 5; times++) await clearLogs({ workers: WORKERS });
    assert.deepEqual(await recordsOf(cleared), []);
    const stepId = await step();
    const { output } = await command(project, 0, "worker-logs", ...WORKERS, "--step", stepId);
    assert.match(output, new RegExp(`${WORKERS[1]} +${stepId} .*\\[16B\\]`));
  });

  it("keep their records through a preview of a program that fetches", async () => {
    const stepId = await step();
    declare(`exports.label = logging.workers
      .apply((workers) => tensorflow.fetchStepLogs({ workers, stepIds: ["${stepId}"] }))
      .apply(({ records }) => records[1]?.label);`);
    await project.pulumi("preview");
    assert.match(await project.up(), /label: "\[16B\]/);
    declare();
  });

  it("log again after a restart and one up --refresh", async () => {
    await Promise.all([sender.stop(), receiver.stop()]);
    [sender, receiver] = await Promise.all([startWorker(0), startWorker(1)]);
    assert.deepEqual(await recordsOf(await step()), []);
    assert.match(await project.up("--refresh"), /has restarted/);
    assert.equal((await recordsOf(await step())).length, 2);
    await project.assertConverged();
  });

  it("record nothing after destroy, although sessions have raised the count", async () => {
    for (let sessions = 0; sessions < 3; sessions++) await step();
    await project.destroy();
    assert.deepEqual(await recordsOf(await step()), []);
    assert.deepEqual(await project.resources(), {});
  });
});
