import assert from "node:assert/strict";
import { Agent } from "node:https";
import { send } from "../../provider/run/http";
import { Run } from "../../provider/run/run";
import { job, slice, slicePool } from "../support/declare";
import { useStack } from "../support/emulator";
import { askedOfGoogle } from "../support/offline";

// Each is invalid, so that its preview asks no service anything.
const V5E = { acceleratorType: "v5litepod-8" };
const CASES = {
  "a slice": ["computeEndpoint", slice(V5E), /is v5e/],
  "a pool of slices": ["computeEndpoint", slicePool({ slice: V5E }), /is v5e/],
  "a job": ["vertexEndpoint", job({ misspelt: true }), /misspelt is not a known/],
} as const;

describe("a stack that has its TPUs on the emulator", () => {
  const world = useStack();

  for (const [what, [key, declared, refusal]] of Object.entries(CASES))
    it(`is warned of ${what} only while it lacks ${key}`, async () => {
      const { stack } = world;
      await assert.rejects(stack.preview({ a: declared }), refusal);
      assert.doesNotMatch(stack.warnings(), /Google itself/);
      delete stack.settings[key];
      await assert.rejects(stack.preview({ a: declared }), refusal);
      assert.match(
        stack.warnings(),
        new RegExp(`${key} is not set, so this goes to Google itself`),
      );
    });
});

describe("a test", () => {
  it("is stopped before a request to Google is made", async () => {
    // Should the request get past, this agent connects to nothing.
    const agent = new Agent({ socketPath: "/nonexistent" } as object);
    const request = { method: "GET", url: "https://tpu.googleapis.com/v2", agent } as const;
    await assert.rejects(send(new Run({}), request), /A test asked for tpu.googleapis.com/);
    assert.deepEqual(askedOfGoogle.splice(0), ["tpu.googleapis.com"]);
  });
});
