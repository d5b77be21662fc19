import assert from "node:assert/strict";

/** A run may fail under a fault, but with a message of ours and not one of JavaScript's. */
export function assertNoCrash(text: string): undefined {
  assert.doesNotMatch(text, /undefined|is not a function|Cannot read/);
}
