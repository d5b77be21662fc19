/** The built command, on a scratch project with the real engine. */
import assert from "node:assert/strict";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { type Emulator, startEmulator } from "../../emulator";
import { ROOT } from "../../scripts/tools";
import { Project } from "../support/engine";
import { emulatorSettings } from "../support/stack";
import { until } from "../support/until";

export const MAIN = join(ROOT, "dist/cli/main.js");

/** Nothing is destroyed afterwards: these tests end with drift, and with objects made by hand. */
export function useScratchProject() {
  const world = {} as { emulator: Emulator; project: Project };
  beforeEach(async () => {
    world.emulator = await startEmulator({ operationMs: 10 });
    world.project = await Project.create(emulatorSettings(world.emulator));
  });
  afterEach(async () => {
    world.project.remove();
    await world.emulator.close();
  });
  return world;
}

/** Lets `npx pulumi-accelerators` work in the project, as a guide has it. */
export function installCommand({ dir, env }: Pick<Project, "dir" | "env">) {
  mkdirSync(join(dir, "node_modules/.bin"));
  const launcher = `#!/bin/sh\nexec node "${MAIN}" "$@"\n`;
  writeFileSync(join(dir, "node_modules/.bin/pulumi-accelerators"), launcher, { mode: 0o755 });
  env.npm_config_offline = "true";
}

export function startCommand(project: Project, ...args: string[]) {
  const started = project.start(process.execPath, [MAIN, ...args]);
  const prints = (pattern: RegExp) =>
    until(() => {
      const printed = pattern.test(started.printed.stdout);
      assert.ok(printed || started.child.exitCode === null, started.printed.output);
      return printed;
    });
  return { ...started, prints };
}

/** Runs the command, which must exit with `expected`. */
export async function command(project: Project, expected: number, ...args: string[]) {
  const result = await startCommand(project, ...args).finished;
  assert.equal(result.code, expected, result.output);
  return result;
}
