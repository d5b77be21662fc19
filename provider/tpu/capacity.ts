import type { Capacity } from "../lifecycle/inspection";
import type { Draft, Values } from "../schema/fields";
import { describeShape, hardwareOf } from "./hardware";
import type { RequestSpec } from "./queued-resource/fields";

/** The hardware, tier and chips in the outputs of a node or of a request. */
export function tpuCapacity(outputs: Values): Capacity {
  const {
    sliceCount = 1,
    spot,
    reservationName,
    provisioningModel,
  } = outputs as Draft<RequestSpec>;
  const node = (outputs.node ?? outputs) as Draft<RequestSpec["node"]>;
  const scheduling = node.schedulingConfig;
  const tiers = {
    "flex-start": provisioningModel === "FLEX_START",
    spot: spot || scheduling?.spot || provisioningModel === "SPOT",
    preemptible: scheduling?.preemptible,
    reserved: reservationName || scheduling?.reserved || provisioningModel === "RESERVATION_BOUND",
  };
  const chips = hardwareOf(node)?.chips;
  return {
    type: `${sliceCount > 1 ? `${sliceCount} x ` : ""}${describeShape(node)}`,
    tier: Object.entries(tiers).find(([, chosen]) => chosen)?.[0] ?? "on-demand",
    chips: chips && chips * sliceCount,
  };
}
