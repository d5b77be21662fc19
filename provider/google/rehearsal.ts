import { isLoopback } from "../run/http";
import type { Step } from "../run/step";

/** A stack that was set up for rehearsal can outgrow its endpoints, and what it adds would be real. */
export function warnUnlessRehearsed(step: Step, key: "computeEndpoint" | "vertexEndpoint"): void {
  const { tpuEndpoint, [key]: endpoint } = step.run.settings;
  if (endpoint || !tpuEndpoint || !isLoopback(new URL(tpuEndpoint))) return;
  step.warnOnceInRun(
    `accelerators:tpuEndpoint is on this machine, but accelerators:${key} is not set, so this goes to Google itself. To use the emulator, set it to ${tpuEndpoint}.`,
  );
}
