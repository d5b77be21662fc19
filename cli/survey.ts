/** Reads a stack's resources from their clouds, as a refresh would, but records nothing. */
import { setTimeout as delay } from "node:timers/promises";
import { messageOf } from "../provider/core/errors";
import type { Values } from "../provider/core/fields";
import { locate } from "../provider/core/steps";
import { readingTask, type Tracked } from "./state";

export interface Sighting extends Tracked {
  /** `gone` is the service's own answer for that very object. Any doubt is `unknown`. */
  condition: "present" | "dead" | "gone" | "unknown";
  /** The service's state, or `GONE` or `UNREADABLE`. */
  state: string;
  /** The outputs as they now are, or as they were recorded. */
  outputs: Values;
  live?: unknown;
  /** Why it is unknown. */
  error?: string;
}

export const isLost = ({ condition }: Sighting): boolean =>
  condition === "dead" || condition === "gone";

function unread(tracked: Tracked, cause: string): Sighting {
  const error = tracked.account.run.secrets.hide(cause);
  return {
    ...tracked,
    condition: "unknown",
    state: "UNREADABLE",
    outputs: tracked.recorded,
    error,
  };
}

async function look(tracked: Tracked): Promise<Sighting> {
  const { kind, id, account, meta, recorded } = tracked;
  try {
    const task = readingTask(kind, account.run, meta, recorded);
    const live = await locate(kind, id, task, meta);
    if (live === undefined && !kind.whenGone) {
      return { ...tracked, condition: "gone", state: "GONE", outputs: recorded };
    }
    const now = live === undefined ? kind.whenGone?.(recorded) : kind.observe(live, task);
    const outputs = { ...recorded, ...now };
    const condition = kind.isDead?.(outputs) ? "dead" : "present";
    return { ...tracked, condition, state: String(outputs.state ?? "PRESENT"), outputs, live };
  } catch (error) {
    return unread(tracked, messageOf(error));
  }
}

/** One list for each zone serves all its resources. A zone that outlasts `patienceMs` is unknown. */
export async function survey(resources: Tracked[], patienceMs?: number): Promise<Sighting[]> {
  if (patienceMs === undefined) return Promise.all(resources.map(look));
  const overdue = delay(patienceMs, "the service is slow to answer.", { ref: false });
  return Promise.all(
    resources.map((one) => Promise.race([look(one), overdue.then((why) => unread(one, why))])),
  );
}
