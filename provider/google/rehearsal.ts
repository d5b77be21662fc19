/** A stack that was pointed at a stand-in can come to need an API for which it names none. */
import { isLoopback } from "../run/http";
import type { Run } from "../run/run";
import type { Settings } from "../run/settings";
import type { Step } from "../run/step";

type EndpointKey = Extract<keyof Settings, `${string}Endpoint`>;

/** What such a stack adds would be real. */
export function warnUnlessRehearsed(step: Step, key: EndpointKey): void {
  const { tpuEndpoint, [key]: endpoint } = step.run.settings;
  if (endpoint || !tpuEndpoint || !isLoopback(new URL(tpuEndpoint))) return;
  step.warnOnceInRun(
    `accelerators:tpuEndpoint is on this machine, but accelerators:${key} is not set, so this goes to Google itself. To use the emulator, set it to ${tpuEndpoint}.`,
  );
}

/** Why a look-up stays away from an API: the setting that it serves is overridden, and its own is not. */
export function whySkipped(
  { settings }: Run,
  key: EndpointKey,
  serves: EndpointKey[] = ["tpuEndpoint", "computeEndpoint"],
): string | undefined {
  const overridden = !settings[key] && serves.find((other) => settings[other]);
  return overridden
    ? `accelerators:${overridden} is set, and accelerators:${key} is not.`
    : undefined;
}
