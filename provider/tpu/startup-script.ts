import { shellWord } from "../google/gcloud";
import type { Step } from "../run/step";
import { valuesOf } from "../schema/fields";

const KEYS = ["startup-script", "startup-script-url"];

/** Call once a machine's metadata has been written. A script runs only at boot. */
export function warnIfScriptChanged(before: unknown, after: unknown, step: Step): void {
  const [old, now] = [valuesOf(before), valuesOf(after)];
  if (!KEYS.some((key) => now[key] && now[key] !== old[key])) return;
  step.warn(
    `Its startup script has changed, but has not been run again. To run it: pulumi-accelerators exec ${shellWord(step.logicalName)} -- sudo google_metadata_script_runner startup`,
  );
}
