/** `npm start`: takes the root project through its life, with the real engine and the emulator. */
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { type Emulator, type NodeView, startEmulator } from "../emulator";
import { localPulumiEnv } from "./local-pulumi";
import { ROOT } from "./tools";

const FOLDER = join(ROOT, ".demo");
/** Pulumi edits a stack's config file, so the demo works on a copy, under a stack name of its own. */
const STACK = "tour";
const CONFIG = join(ROOT, `Pulumi.${STACK}.yaml`);

async function tour(emulator: Emulator): Promise<void> {
  const env = await localPulumiEnv(FOLDER);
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
  writeFileSync(CONFIG, checkedIn.replaceAll("http://127.0.0.1:8469", emulator.url));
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
  rmSync(FOLDER, { recursive: true, force: true });
  mkdirSync(FOLDER);
  const emulator = await startEmulator();
  try {
    await tour(emulator);
  } finally {
    await emulator.close();
    rmSync(CONFIG, { force: true });
  }
}

main().catch((error: Error) => {
  console.error(error.message);
  process.exitCode = 1;
});
