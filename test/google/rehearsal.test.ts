import assert from "node:assert/strict";
import { job, slice, slicePool } from "../support/declare";
import { useStack } from "../support/emulator";

// Each is invalid, so that its preview asks no service anything.
const V5E = { acceleratorType: "v5litepod-8" };
const CASES = {
  "a slice": ["computeEndpoint", slice(V5E)],
  "a pool of slices": ["computeEndpoint", slicePool({ slice: V5E })],
  "a job": ["vertexEndpoint", job({ misspelt: true })],
} as const;

describe("a stack that has its TPUs on the emulator", () => {
  const world = useStack();

  for (const [what, [key, declared]] of Object.entries(CASES))
    it(`is warned of ${what} only while it lacks ${key}`, async () => {
      const { stack } = world;
      await assert.rejects(stack.preview({ a: declared }));
      assert.doesNotMatch(stack.warnings(), /Google itself/);
      delete stack.settings[key];
      await assert.rejects(stack.preview({ a: declared }));
      assert.match(
        stack.warnings(),
        new RegExp(`${key} is not set, so this goes to Google itself`),
      );
    });
});
