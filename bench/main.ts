/** `npm run bench [-- MEASURE...]`: us, OpenTofu, gcloud and the engine's floor, on one emulator. */
import { spawnSync } from "node:child_process";
import { cpus, networkInterfaces } from "node:os";
import { startEmulator } from "../emulator";
import { gcloudProgram, startDeny } from "../scripts/peers";
import { pulumiFolder } from "../scripts/tools";
import { UNSHARE } from "../test/real/namespace";
import { openTofuPrefix } from "./contenders";
import { type Bench, delay, fifty, scale, twoHundred } from "./measures";

const MEASURES: Record<string, (bench: Bench) => Promise<void>> = {
  delay,
  fifty,
  twoHundred,
  scale,
};

/** The peers call out whatever they are told, so they are installed first and then run with no network. */
async function isolate(names: string[]): Promise<void> {
  await pulumiFolder();
  gcloudProgram();
  openTofuPrefix();
  const again = [process.execPath, "--require", "ts-node/register", __filename, ...names];
  process.exitCode = spawnSync("unshare", [...UNSHARE, ...again], { stdio: "inherit" }).status ?? 1;
}

async function main(names: string[]): Promise<void> {
  const unknown = names.find((name) => !(name in MEASURES));
  if (unknown)
    throw new Error(
      `There is no measure ${unknown}. Choose from ${Object.keys(MEASURES).join(", ")}.`,
    );
  if (Object.keys(networkInterfaces()).join() !== "lo") return isolate(names);

  const bench = { emulator: await startEmulator(), deny: await startDeny() };
  console.log(`${cpus().length} cores (${cpus()[0]?.model}), Node ${process.version}\n`);
  console.log("| Measure | Result | Target | |\n| --- | --- | --- | --- |");
  for (const name of names.length > 0 ? names : Object.keys(MEASURES))
    await MEASURES[name]?.(bench);
  bench.deny.close();
  await bench.emulator.close();
}

main(process.argv.slice(2)).catch((error: Error) => {
  console.error(error.message);
  process.exit(1);
});
