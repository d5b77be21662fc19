import type { Capacity } from "../lifecycle/inspection";
import type { Draft, Values } from "../schema/fields";
import { describeShape, hardwareOf } from "./hardware";
import type { RequestSpec } from "./queued-resource/fields";
import { tierOf } from "./tier";

/** The hardware, tier and chips in the outputs of a node or of a request. */
export function tpuCapacity(outputs: Values): Capacity {
  const { sliceCount = 1, node = outputs } = outputs as Draft<RequestSpec>;
  const slices = (outputs.slices ?? [outputs]) as { state?: string }[];
  const ready = slices.filter(({ state }) =>
    state ? state === "READY" : outputs.state === "ACTIVE",
  );
  const { chips, family } = hardwareOf(node) ?? {};
  return {
    type: `${sliceCount > 1 ? `${sliceCount} x ` : ""}${describeShape(node)}`,
    tier: tierOf(outputs),
    chips: chips && chips * sliceCount,
    running: chips && chips * ready.length,
    generation: family,
    stopped: outputs.desiredState === "STOPPED",
  };
}
