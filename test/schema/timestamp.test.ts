import assert from "node:assert/strict";
import { object } from "../../provider/schema/fields";
import { parse } from "../../provider/schema/parse";
import { timestamp } from "../../provider/schema/scalars";

describe("a time", () => {
  const read = (at: string) => parse(object({ at: timestamp() }), { at });

  it("is taken as people type it, and as Pulumi hands on one without quotes", () => {
    const forms = {
      "2030-01-31T09:00:00Z": "2030-01-31T09:00:00Z",
      "2030-01-31T09:00:00.5-08:00": "2030-01-31T09:00:00.5-08:00",
      "2030-01-31 09:00:00Z": "2030-01-31T09:00:00Z",
      "2030-01-31T09:00:00+0100": "2030-01-31T09:00:00+01:00",
      "2030-01-31 09:00:00 +0000 UTC": "2030-01-31T09:00:00+00:00",
    };
    for (const [typed, at] of Object.entries(forms)) assert.deepEqual(read(typed).values, { at });
  });

  it("is refused without a zone", () => {
    for (const typed of ["2030-01-31 09:00:00", "2030-01-31"])
      assert.match(read(typed).problems[0]!.reason, /must be a time with a zone/);
  });
});
