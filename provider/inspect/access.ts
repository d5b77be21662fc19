import type { PublicKey } from "../lifecycle/inspection";
import { stepFor } from "../lifecycle/kind";
import { CloudError, messageOf } from "../run/errors";
import { MINUTE, Run } from "../run/run";
import { revealed } from "./exported";
import type { Observation } from "./observation";
import { inspectionOf } from "./state";

const LONGEST_WRITE = 10 * MINUTE;

/** Lets the key's owner log in to a resource or a pool's member. Returns whether that took a write. */
export async function installKey(
  observation: Observation,
  key: PublicKey,
  signal?: AbortSignal,
): Promise<boolean> {
  const { kind, account, outputs, recorded, stored } = observation;
  const { run: reading } = account;
  // A reading run polls without pause.
  const run = reading.once("writing", () => {
    const made = new Run(reading.settings);
    signal?.addEventListener("abort", () => made.stop());
    return made;
  });
  signal?.throwIfAborted();
  const context = { ...observation.context, timeouts: { update: LONGEST_WRITE } };
  const declared = stored.inputs ? revealed(stored.inputs) : recorded;
  const step = stepFor(kind, run, "update", { context, declared, recorded });
  try {
    return (await inspectionOf(kind).installKey?.(outputs, key, step)) ?? false;
  } catch (error) {
    const message = run.secrets.hide(
      `the key could not be installed on ${observation.name}: ${messageOf(error)}`,
    );
    throw new CloudError(error instanceof CloudError ? error.errorClass : "failed", message);
  }
}
