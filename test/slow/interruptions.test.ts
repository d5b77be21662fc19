import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { appendFileSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { command, startCommand } from "../cli/engine";
import { countIn, SLICE, SPOT_SLICE } from "../cli/fixtures";
import { writes } from "../support/emulator";
import { DESTROY, type Project, UP, useProject } from "../support/engine";
import { ZONE } from "../support/stack";
import { until } from "../support/until";

/** Without a terminal the engine does not say that it has taken the first, so this presses until it ends. */
async function pressCtrlCTwice({ child, finished }: ReturnType<Project["start"]>) {
  const pressing = setInterval(() => child.kill("SIGINT"), 1000);
  await finished;
  clearInterval(pressing);
}

describe("the real engine, interrupted", () => {
  const world = useProject();
  const methods = () => writes(world.emulator).map((line) => line.split(" ")[0]);

  it("shows a request as being created while up waits, and stops as its row says", async () => {
    const { emulator, project } = world;
    emulator.setCapacity(ZONE, 0);
    project.configure({ queuedResources: { q: { node: SLICE } } });
    const up = project.start("pulumi", UP);
    await until(() => /WAITING_FOR_RESOURCES.*press Ctrl-C twice/.test(up.printed.output));

    const { stdout } = await command(project, 0, "status");
    assert.match(stdout, /^q .*WAITING_FOR_RESOURCES .*being created/m);
    const { creating, leaked } = JSON.parse((await command(project, 0, "audit", "--json")).stdout);
    assert.deepEqual([creating.map(({ name }: any) => name), leaked], [["q"], []]);

    await pressCtrlCTwice(up);
    emulator.setCapacity(ZONE, 1);
    await project.up();
    assert.deepEqual([methods(), countIn(emulator, "ACTIVE")], [["POST"], 1]);
  });

  it("does not have keep buy again what a stopped destroy has deleted", async () => {
    const { emulator, project } = world;
    project.configure({ tpuVms: { a: SPOT_SLICE } });
    await project.up();
    emulator.setOperationMs(600_000);
    const destroy = project.start("pulumi", DESTROY);
    await until(() => methods().includes("DELETE"));
    await pressCtrlCTwice(destroy);
    emulator.setOperationMs(50);
    await until(() => emulator.nodes().length === 0);

    const { stdout } = await command(project, 2, "keep", "--once");
    assert.match(stdout, /skipped a: Pulumi has begun to delete it/);
    assert.deepEqual(methods(), ["POST", "DELETE"]);
    await project.destroy();
  });

  it("has keep name the lock that a killed keep left, and heal once that is ended", async () => {
    const { emulator, project } = world;
    project.configure({ tpuVms: { a: { name: "a", ...SPOT_SLICE } } });
    await project.up();
    emulator.remove("a");
    emulator.fault({ kind: "hang", method: "POST" });
    const killed = startCommand(project, "keep", "--once");
    await until(() => methods().length === 2);
    const engine = Number(execFileSync("pgrep", ["-P", String(killed.child.pid), "pulumi"]));
    // As a power cut would, this ends the engine and its plugins too.
    process.kill(-engine, "SIGKILL");
    killed.child.kill("SIGKILL");
    await killed.finished;

    const { stdout } = await command(project, 2, "keep", "--once", "--wait", "0s");
    assert.match(
      stdout,
      new RegExp(`locked \\S+ \\(pid ${engine}\\).* taken \\w+ ago.*pulumi cancel`),
    );
    await project.pulumi("cancel", "--yes");
    assert.match((await command(project, 0, "keep", "--once")).stdout, /restored a is READY/);
  });

  it("has keep restore under ignoreChanges of everything, and name a stack file that is broken", async () => {
    const { emulator, project } = world;
    const options = { ignoreChanges: ["*"] };
    project.configure({ tpuVms: { a: { name: "a", ...SPOT_SLICE, options } } });
    await project.up();
    emulator.preempt("a");

    const file = join(project.dir, "Pulumi.dev.yaml");
    const whole = readFileSync(file);
    appendFileSync(file, "  broken: [\n");
    assert.match((await command(project, 1, "keep", "--once")).stderr, /Pulumi\.dev\.yaml/);
    writeFileSync(file, whole);
    assert.match((await command(project, 0, "keep", "--once")).stdout, /restored a is READY/);
  });
});
