/** `npm start`: takes the root project through its life, with the real engine and the emulator. */
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { type Emulator, type NodeView, startEmulator } from "../emulator";
import { demoConfig } from "./demo-config";
import { localPulumiEnv } from "./local-pulumi";
import { ROOT } from "./tools";

/** Pulumi edits a stack's config file, so the demo works on a copy, under a stack name of its own. */
const STACK = "tour";
const CONFIG = join(ROOT, `Pulumi.${STACK}.yaml`);

async function tour(emulator: Emulator, folder: string): Promise<void> {
  const env = await localPulumiEnv(folder);
  const pulumi = async (...args: string[]): Promise<void> => {
    console.log(`$ pulumi ${args.join(" ")}`);
    const [code] = await once(spawn("pulumi", args, { cwd: ROOT, env, stdio: "inherit" }), "exit");
    if (code !== 0) throw new Error(`pulumi ${args[0]} failed.`);
  };
  const heading = (text: string): void => console.log(`\n=== ${text}\n`);
  const named = (name: string): NodeView =>
    emulator.nodes().find((one) => one.name.includes(`/${name}-`)) ??
    assert.fail(`There is no ${name}.`);
  const yes = ["--yes", "--skip-preview"];

  const checkedIn = readFileSync(join(ROOT, "Pulumi.demo.yaml"), "utf8");
  writeFileSync(CONFIG, demoConfig(checkedIn, emulator.url));
  await pulumi("stack", "init", STACK);

  heading("1. Create a TPU VM, a TPU node and a device profile");
  await pulumi("up", ...yes);
  const [node, vm] = [named("legacy"), named("trainer")];

  heading("2. Change the TensorFlow version: the node is reimaged in place");
  await pulumi(
    "config",
    "set",
    "--path",
    "accelerators:tpuNodes.legacy.tensorflowVersion",
    "2.13.0",
  );
  await pulumi("up", ...yes);
  assert.equal(named("legacy").tensorflowVersion, "2.13.0");
  assert.equal(named("legacy").createTime, node.createTime, "The node was replaced.");

  heading("3. The spot VM is preempted: one `up --refresh` replaces it");
  emulator.preempt(vm.name);
  await pulumi("up", "--refresh", ...yes);
  assert.equal(named("trainer").state, "READY");

  heading("4. Destroy");
  await pulumi("destroy", ...yes);
  assert.deepEqual(emulator.nodes(), []);
  console.log("\nNo node is left in the emulator.");
}

async function main(): Promise<void> {
  const folder = mkdtempSync(join(tmpdir(), "accelerators-demo-"));
  const emulator = await startEmulator();
  try {
    await tour(emulator, folder);
  } finally {
    await emulator.close();
    rmSync(CONFIG, { force: true });
    rmSync(folder, { recursive: true });
  }
}

main().catch((error: Error) => {
  console.error(error.message);
  process.exitCode = 1;
});
