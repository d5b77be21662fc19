/** Reads a stack's resources from their clouds, as a refresh would, but records nothing. */
import { setTimeout as delay } from "node:timers/promises";
import { messageOf } from "../run/errors";
import type { Values } from "../schema/fields";
import { locate } from "../lifecycle/update";
import { readingStep, type Tracked } from "./state";

export interface Observation extends Tracked {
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

export const isLost = ({ condition }: Observation): boolean =>
  condition === "dead" || condition === "gone";

function unread(tracked: Tracked, cause: string): Observation {
  const error = tracked.account.run.secrets.hide(cause);
  return {
    ...tracked,
    condition: "unknown",
    state: "UNREADABLE",
    outputs: tracked.recorded,
    error,
  };
}

async function look(tracked: Tracked): Promise<Observation> {
  const { kind, id, account, context, recorded } = tracked;
  try {
    const step = readingStep(kind, account.run, context, recorded);
    const live = await locate(kind, id, step, context);
    if (live === undefined && !kind.whenGone) {
      return { ...tracked, condition: "gone", state: "GONE", outputs: recorded };
    }
    const now = live === undefined ? kind.whenGone?.(recorded) : kind.observe(live, step);
    const outputs = { ...recorded, ...now };
    const condition = kind.isDead?.(outputs) ? "dead" : "present";
    return { ...tracked, condition, state: String(outputs.state ?? "PRESENT"), outputs, live };
  } catch (error) {
    return unread(tracked, messageOf(error));
  }
}

/** One list for each zone serves all its resources. A zone that outlasts `patienceMs` is unknown. */
export async function survey(resources: Tracked[], patienceMs?: number): Promise<Observation[]> {
  if (patienceMs === undefined) return Promise.all(resources.map(look));
  const overdue = delay(patienceMs, "the service is slow to answer.", { ref: false });
  return Promise.all(
    resources.map((one) => Promise.race([look(one), overdue.then((why) => unread(one, why))])),
  );
}
