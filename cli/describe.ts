/** A resource in a few words: its hardware, its tier and what is wrong with it. */
import { type Draft, type Values, valuesOf } from "../provider/schema/fields";
import { describeShape, hardwareOf } from "../provider/tpu/hardware";
import type { LiveNode } from "../provider/tpu/node/lifecycle";
import type { RequestSpec } from "../provider/tpu/queued-resource/fields";
import type { LiveRequest } from "../provider/tpu/queued-resource/read";
import type { JobSpec } from "../provider/vertex/fields";
import { TPU_KINDS } from "../provider/inspect/state";
import type { Observation } from "../provider/inspect/survey";

export interface Capacity {
  type?: string;
  tier?: string;
  /** For TPUs of a known generation. */
  chips?: number;
}

export const isRunning = (state: string): boolean => state === "READY" || state === "ACTIVE";

/** From the outputs of a node or of a request. */
function tpuCapacity(outputs: Values): Capacity {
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

function jobCapacity({ workerPoolSpecs, scheduling }: Draft<JobSpec["jobSpec"]>): Capacity {
  const machine = workerPoolSpecs?.[0]?.machineSpec;
  const strategy = scheduling?.strategy ?? "STANDARD";
  return {
    type: machine?.acceleratorType
      ? `${machine.acceleratorCount} x ${machine.acceleratorType}`
      : machine?.machineType,
    tier: strategy === "STANDARD" ? "on-demand" : strategy.toLowerCase().replace("_", "-"),
  };
}

export function capacityOf({ kind, outputs }: Observation): Capacity {
  if (TPU_KINDS.includes(kind)) return tpuCapacity(outputs);
  return outputs.jobSpec ? jobCapacity(valuesOf(outputs.jobSpec)) : { type: kind.noun };
}

/** The nodes of a TPU: itself, or a request's slices. */
export function nodesOf({ kind, live }: Observation): LiveNode[] {
  if (!live || !TPU_KINDS.includes(kind)) return [];
  return (live as Partial<LiveRequest>).nodes ?? [live as LiveNode];
}

export const isUnhealthy = ({ health }: LiveNode): boolean =>
  /UNHEALTHY|TIMEOUT/.test(health ?? "");

function latestSymptom(nodes: LiveNode[]): string | undefined {
  const [latest] = nodes
    .flatMap(({ symptoms = [] }) => symptoms)
    .sort((a, b) => Date.parse(b.createTime ?? "") - Date.parse(a.createTime ?? ""));
  return latest && [latest.symptomType, latest.details].filter(Boolean).join(": ");
}

export function reasonOf(observation: Observation): string | undefined {
  const { condition, outputs, error, stored, account } = observation;
  if (condition === "unknown") return error;
  if (condition === "gone") {
    return stored.pendingReplacement ? "its replacement was not created" : "it no longer exists";
  }
  const nodes = nodesOf(observation);
  const sick = nodes.find(isUnhealthy);
  const initiator = condition === "dead" && (outputs.stateInitiator as string | undefined);
  const reason =
    (valuesOf(outputs.error).message as string | undefined) ||
    (initiator && `ended by the ${initiator.toLowerCase()}`) ||
    sick?.healthDescription ||
    latestSymptom(nodes) ||
    sick?.health;
  return reason && account.run.secrets.hide(reason);
}
