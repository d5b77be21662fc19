import assert from "node:assert/strict";
import { command, MAIN, useScratchProject } from "../cli/engine";
import { SPOT_SLICE } from "../cli/fixtures";
import { ENGINE_TIMEOUT } from "../support/engine";
import { until } from "../support/until";

const ESCAPE = "\u001b";

describe("status, on a terminal", function () {
  this.timeout(ENGINE_TIMEOUT);
  const world = useScratchProject();

  /** util-linux's `script` gives it a terminal. Node takes CI in the environment to mean no colour. */
  function onTerminal(flags: string, ...variables: string[]) {
    const line = `exec "$NODE" "$MAIN" status ${flags}`;
    return world.project.start("env", [
      ...["CI", "NO_COLOR", "FORCE_COLOR", "SHELL"].map((name) => `--unset=${name}`),
      ...[`NODE=${process.execPath}`, `MAIN=${MAIN}`, "TERM=xterm-256color", ...variables],
      ...["script", "--quiet", "--return", "--command", line, "/dev/null"],
    ]);
  }

  it("colours problems and redraws, but not in a pipe, with NO_COLOR or on a dumb one", async () => {
    const { emulator, project } = world;
    const vms = ["fine", "lost"].map((name) => [name, { name, ...SPOT_SLICE }]);
    project.configure({ tpuVms: Object.fromEntries(vms) });
    await project.up();
    emulator.preempt("lost");

    const { stdout } = await onTerminal("").finished;
    assert.ok(stdout.includes(`${ESCAPE}[31mlost `), stdout);
    assert.ok(stdout.includes(`${ESCAPE}[0mfine `), stdout);

    for (const plain of [
      await command(project, 0, "status"),
      await onTerminal("", "NO_COLOR=1").finished,
      await onTerminal("", "TERM=dumb").finished,
    ]) {
      assert.match(plain.stdout, /^lost .* PREEMPTED/m);
      assert.ok(!plain.stdout.includes(ESCAPE), plain.stdout);
    }

    const { child, printed, finished } = onTerminal("--watch --interval 1s");
    const redraws = () => printed.stdout.split(`${ESCAPE}[2J`).length - 1;
    await until(() => redraws() >= 2 || child.exitCode !== null);
    child.kill();
    await finished;
    assert.ok(redraws() >= 2, printed.output);
  });
});
