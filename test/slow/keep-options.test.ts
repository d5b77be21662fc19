import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { command } from "../cli/engine";
import { SPOT_SLICE, touched } from "../cli/fixtures";
import { writes } from "../support/emulator";
import { needsEngine, useProject } from "../support/engine";

const HELPERS = `
  const vm = (name, opts) => new tpu.Vm(name, { name, ...${JSON.stringify(SPOT_SLICE)} }, opts);
  const note = (name, opts) => new pulumi.dynamic.Resource({ create: async () => ({ id: name, outs: {} }) }, name, {}, opts);`;

describe("keep, with the real engine's resource options", () => {
  const world = useProject();

  it("restores a TPU with its options, and skips one that only the program can replace", async function () {
    await needsEngine(this, 208);
    const { project, emulator } = world;
    project.program(`${HELPERS}
      const log = new pulumi.ResourceHook("log", ({ name }) => require("fs").appendFileSync("hooks.log", name + " "));
      const base = note("base", { hooks: { afterUpdate: [log] } });
      const rich = vm("rich", { replaceWith: [base], replacementTrigger: pulumi.secret({ run: 1 }), hideDiffs: ["labels"] });
      note("user", { dependsOn: [rich], hooks: { afterUpdate: [log] }, hideDiffs: ["x"] });
      vm("hooked", { hooks: { afterCreate: [log] } });
      note("follower", { replaceWith: [vm("leader")] });`);
    await project.up();
    await project.pulumi("state", "taint", "--yes", (await project.resources()).user.urn);
    const before = await project.resources();
    const mark = emulator.requests.length;
    for (const name of ["rich", "hooked", "leader"]) emulator.preempt(name);

    const { stdout } = await command(project, 2, "keep", "--once");
    assert.match(stdout, /restored rich is READY/);
    assert.match(stdout, /skipped hooked: it has resource hooks/);
    assert.match(stdout, /skipped leader: .* delete follower, which names it in replaceWith/);
    assert.deepEqual(touched(writes(emulator, mark)), ["rich"]);
    const after = await project.resources();
    for (const key of ["replaceWith", "hideDiff"])
      assert.deepEqual(after.rich[key], before.rich[key] ?? assert.fail(key));
    assert.ok(after.rich.replacementTrigger.ciphertext);
    for (const name of ["base", "user", "hooked", "leader", "follower"]) {
      for (const key of ["id", "taint", "resourceHooks", "hideDiff", "replaceWith", "created"])
        assert.deepEqual(after[name][key], before[name][key], `${name}.${key}`);
    }

    const again = emulator.requests.length;
    await project.up("--refresh");
    assert.deepEqual(touched(writes(emulator, again)), ["hooked", "leader"]);
    assert.match(readFileSync(join(project.dir, "hooks.log"), "utf8"), /^hooked hooked $/);
  });
});
