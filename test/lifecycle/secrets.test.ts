import assert from "node:assert/strict";
import { job, POOL, request, vm } from "../support/declare";
import { useStack } from "../support/emulator";
import { until } from "../support/until";

const SECRET = 'first "hunter2" line\nsecond hunter2 line';

/** The paths at which `value` holds the secret. The engine encrypts only those of the inputs. */
function exposures(value: unknown, path = ""): string[] {
  if (typeof value === "string") return value.includes("hunter2") ? [path] : [];
  return Object.entries(value ?? {}).flatMap(([key, inner]) =>
    exposures(inner, path ? `${path}.${key}` : key),
  );
}

describe("secret arguments", () => {
  const world = useStack();
  const secretScript = { secrets: [["metadata", "script"]] };

  it("stay at their own path in outputs, after create and refresh", async () => {
    await world.stack.up({
      a: vm({ metadata: { script: SECRET } }, secretScript),
      b: request(
        { node: { metadata: { script: SECRET } } },
        { secrets: [["node", "metadata", "script"]] },
      ),
    });
    await world.stack.refresh();
    assert.deepEqual(exposures(world.stack.outputs("a")), ["metadata.script"]);
    assert.deepEqual(exposures(world.stack.outputs("b")), ["node.metadata.script"]);
  });

  it("are hidden in errors that quote them whole, escaped or by line", async () => {
    for (const message of [SECRET, JSON.stringify(SECRET), `near: ${SECRET.split("\n")[1]}`]) {
      world.emulator.fault({ kind: "status", status: 400, method: "POST", message });
      const error = await world.stack
        .up({ a: vm({ metadata: { script: SECRET } }, secretScript) })
        .catch((caught) => caught);
      assert.match(error.message, /\[secret\]/);
      assert.deepEqual(exposures(error.message), []);
    }
    await assert.rejects(
      world.stack.preview({ a: vm({ labels: { a: "hunter2." } }, { secrets: [["labels"]] }) }),
      /label value: "\[secret\]"/,
    );
  });

  it("are blanked once they are no longer inputs, even if the update fails", async () => {
    await world.stack.up({ a: vm({ metadata: { script: SECRET } }, secretScript) });
    world.emulator.fault({ kind: "status", status: 403, method: "PATCH" });
    await assert.rejects(world.stack.up({ a: vm() }));
    await world.stack.refresh();
    assert.deepEqual(exposures(world.stack.state.get("a")!.outputs), []);
    await world.stack.up();
    assert.deepEqual(world.emulator.nodes()[0]!.metadata ?? {}, {});
  });

  it("are refused under a key that would move", () =>
    assert.rejects(
      world.stack.preview({
        a: vm({ metadata: { " script": SECRET } }, { secrets: [["metadata", " script"]] }),
      }),
      /Remove the spaces around the key/,
    ));

  it("are hidden in a failed job's error, in the message and in outputs", async () => {
    world.emulator.setJobMs(undefined);
    const containerSpec = { ...POOL.containerSpec, env: [{ name: "TOKEN", value: "hunter2" }] };
    const path = "jobSpec.workerPoolSpecs.0.containerSpec.env.0.value";
    const up = world.stack.up({
      a: job(
        { jobSpec: { workerPoolSpecs: [{ ...POOL, containerSpec }] }, waitUntil: "SUCCEEDED" },
        { secrets: [path.split(".")] },
      ),
    });
    await until(() => world.emulator.jobs().length > 0);
    world.emulator.finishJob(world.emulator.jobs()[0]!.name, "JOB_STATE_FAILED", {
      code: 3,
      message: "TOKEN=hunter2 was refused",
    });
    await assert.rejects(up, /TOKEN=\[secret\] was refused/);
    await world.stack.refresh();
    assert.deepEqual(exposures(world.stack.outputs("a")), [path]);
    await world.stack.destroy();
  });
});
