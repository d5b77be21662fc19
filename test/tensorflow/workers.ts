import assert from "node:assert/strict";
import { describeWorkerLogging } from "../../provider/tensorflow/worker-logging";
import { useStack } from "../support/emulator";

/** Two disables in place of a hundred alike: quicker, and with no slack for surplus enables. */
const kind = describeWorkerLogging(2);

/** A stack and three fake workers, none of which may be logging once the stack is destroyed. */
export function useWorkers() {
  const world = useStack({ workers: 3 });
  const address = (task: number) => world.emulator.workers()[task]!.address;
  const enables = () => world.emulator.workers().map((worker) => worker.enables);
  afterEach(function () {
    if (this.currentTest?.state !== "failed") assert.deepEqual(enables(), [0, 0, 0]);
  });
  return {
    world,
    address,
    enables,
    /** A resource for these workers. A number is the emulator's worker of that task. */
    logging: (...workers: unknown[]) => ({
      kind,
      args: { workers: workers.map((one) => (typeof one === "number" ? address(one) : one)) },
    }),
  };
}
