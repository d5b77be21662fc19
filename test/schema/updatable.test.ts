import assert from "node:assert/strict";
import { labelsField } from "../../provider/google/labels";
import { compare } from "../../provider/schema/compare";
import { list, object } from "../../provider/schema/fields";
import { flag, text } from "../../provider/schema/scalars";
import { valuesToWrite } from "../../provider/schema/updatable";

describe("the values that an update writes", () => {
  const fields = object({
    fixed: text(),
    labels: labelsField(63).updatable(),
    boot: object({ image: text(), secure: flag().updatable() }),
    tags: list(text()).updatable(),
  });
  const writes = (spec: any, actual: any, managed: string[] = []) =>
    Object.fromEntries(valuesToWrite(fields, spec, actual, compare(fields, spec, actual, managed)));

  it("follow from the fields that are marked updatable, at any depth", () => {
    const spec = { fixed: "b", boot: { image: "b", secure: true }, tags: ["same"] };
    assert.deepEqual(writes(spec, { fixed: "a", tags: ["same"] }), { "boot.secure": true });
  });

  it("clear a field that was taken out", () => {
    assert.deepEqual(writes({}, { tags: ["old"] }, ["tags"]), { tags: undefined });
  });
});
