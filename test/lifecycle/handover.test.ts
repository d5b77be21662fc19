import assert from "node:assert/strict";
import { countIn, handMadeNode, handMadeRequest } from "../cli/fixtures";
import { request, vm } from "../support/declare";
import { letListsCatchUp, useStack, writes, writesBeyondLabels } from "../support/emulator";
import { itUnless, NO_LABELS, NO_PATCH } from "../support/readings";
import { TestStack, ZONE } from "../support/stack";
import { until } from "../support/until";

describe("handing a TPU over", () => {
  const world = useStack();

  for (const [what, declare, byHand] of [
    ["VM", vm, handMadeNode],
    ["request", request, handMadeRequest],
  ] as const) {
    for (const maker of ["the first stack", "hand"]) {
      itUnless(...(what === "request" ? [NO_PATCH, NO_LABELS] : []))(
        `leaves a ${what} made by ${maker} to the stack that adopted it last`,
        async () => {
          const { emulator, stack } = world;
          const adopting = { a: declare({ name: "x", adopt: true }) };
          if (maker === "hand") await byHand(emulator, "x");
          await stack.up(maker === "hand" ? adopting : { a: declare({ name: "x" }) });
          const since = emulator.requests.length;

          const heir = TestStack.on(emulator);
          await heir.up(adopting);
          assert.match(heir.warnings(), /Another stack manages .*Remove it from that stack/);
          await stack.destroy();
          assert.match(stack.warnings(), /left alone/);
          assert.deepEqual(writesBeyondLabels(emulator, since), []);

          await heir.assertConverged();
          await heir.destroy();
          assert.deepEqual([emulator.nodes(), emulator.queuedResources()], [[], []]);
        },
      );
    }
  }

  itUnless(NO_PATCH, NO_LABELS)(
    "leaves a request to its heir even once its node is dead",
    async () => {
      const { emulator, stack } = world;
      emulator.setReadings({ preemption: "nodeOnly" });
      await stack.up({ a: request({ name: "x" }) });
      const heir = TestStack.on(emulator);
      await heir.up({ a: request({ name: "x", adopt: true }) });
      emulator.preempt("x");
      await stack.destroy();
      assert.equal(countIn(emulator, "ACTIVE"), 1);
      await heir.destroy();
    },
  );

  it("does not take an adopted TPU back in a restore", async () => {
    const { emulator, stack } = world;
    const adopting = { a: vm({ name: "x", adopt: true }) };
    await handMadeNode(emulator, "x");
    await stack.up(adopting);
    const heir = TestStack.on(emulator);
    await heir.up(adopting);
    const since = emulator.requests.length;
    assert.match((await stack.restore(["a"])).get("a")!, /another stack has taken over/);
    assert.deepEqual(writes(emulator, since), []);
    await stack.destroy();
    await heir.destroy();
  });

  it("warns and goes on when the mark is refused, and does not try again", async () => {
    const { emulator, stack } = world;
    await handMadeNode(emulator, "x");
    emulator.fault({ kind: "status", status: 403, method: "PATCH", times: Infinity });
    await stack.up({ a: vm({ name: "x", adopt: true }) });
    assert.match(stack.warnings(), /adopted, but could not be marked/);
    await stack.assertConverged();
  });

  itUnless(NO_PATCH, NO_LABELS)(
    "says that a waiting request cannot be marked, and marks its nodes once they arrive",
    async () => {
      const { emulator, stack } = world;
      const waiting = { name: "x", waitUntil: "SUBMITTED" };
      emulator.setCapacity(ZONE, 0);
      await stack.up({ a: request(waiting) });
      const heir = TestStack.on(emulator);
      await heir.up({ a: request({ ...waiting, adopt: true }) });
      assert.match(heir.warnings(), /cannot be marked as this one's now.*release/);

      emulator.setCapacity(ZONE, 1);
      await until(() => countIn(emulator, "ACTIVE") === 1);
      letListsCatchUp(emulator);
      await heir.refresh();
      await heir.up();
      await stack.destroy();
      assert.equal(countIn(emulator, "ACTIVE"), 1);
      await heir.assertConverged();
      await heir.destroy();
    },
  );
});
