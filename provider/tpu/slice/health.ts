/** What the states of a slice mean. Waits, diffs and commands all go by this. */
import { describeFaults, type Fault } from "../../google/compute/errors";
import type { Health, Phase } from "../../lifecycle/health";
import type { Values } from "../../schema/fields";
import { hasExpired } from "../health";
import { type Faults, grantedVms, isMultiHost, type LiveSlice } from "./objects";

/** The state of a slice of which only the template or the policy exists. */
export const NO_GROUP = "NO_GROUP";

/** One host has its instance's states, and several their group's. A TPU that has stopped cannot start. */
const PHASES: Record<string, Phase> = {
  PENDING: "queued",
  RUNNING: "running",
  ACTIVE: "running",
  STOPPING: "ending",
  DEPROVISIONING: "ending",
  DEACTIVATING: "ending",
  STOPPED: "dead",
  TERMINATED: "dead",
  FAILED: "dead",
  INCOMPLETE: "dead",
  [NO_GROUP]: "dead",
};

const IN_REPAIR = ["REPAIRING", "REACTIVATING"];

const REASONS: Record<string, string> = {
  INCOMPLETE: "its group is empty, as it is once a run duration or a reservation has ended",
  [NO_GROUP]: "its group is gone, or was never made",
  REPAIRING: "Google is repairing it",
  REACTIVATING: "Google is repairing it",
};

export function stateOf(live: LiveSlice): string {
  const { group, vms } = live;
  if (!isMultiHost(live)) return vms[0]?.status ?? "PROVISIONING";
  if (!group) return NO_GROUP;
  const { targetSize = 0, currentActions: { deleting = 0 } = {}, status = {} } = group;
  const state = status.appliedAcceleratorTopologies?.[0]?.state;
  if (state && state !== "INCOMPLETE") return state;
  if (targetSize === 0) return deleting > 0 ? "DEACTIVATING" : "INCOMPLETE";
  if (vms.filter((vm) => vm.status === "RUNNING").length === targetSize) return "ACTIVE";
  const isAtRest = status.isStable && !status.bulkInstanceOperation?.inProgress;
  return state && isAtRest && vms.length === 0 ? state : "ACTIVATING";
}

/** Why a group waits, or has failed. */
export function faultsOf(live: LiveSlice): Fault[] {
  const { appliedAcceleratorTopologies, bulkInstanceOperation } = live.group?.status ?? {};
  const listed = (faults?: Faults): Fault[] => faults?.error?.errors ?? faults?.errors ?? [];
  if (stateOf(live) === "ACTIVE") return [];
  const causes = listed(appliedAcceleratorTopologies?.[0]?.stateDetails);
  const isAsking = grantedVms(live).length === 0;
  return causes.length > 0 || !isAsking ? causes : listed(bulkInstanceOperation?.lastProgressCheck);
}

export interface Vitals {
  /** One host has its instance's state, such as `PENDING` or `RUNNING`. Several have their group's, such as `ACTIVATING`, `ACTIVE` or `FAILED`. */
  state: string;
  /** Why it waits or is lost, in the service's words where it gives any. */
  reason?: string;
  /** How many of its VMs are in each state, such as `{ RUNNING: 4 }`. Those still waiting for room are left out. */
  vmStates: Record<string, number>;
}

export function vitalsOf(live: LiveSlice): Vitals {
  const state = stateOf(live);
  const vms = grantedVms(live);
  const vmStates: Record<string, number> = {};
  for (const { status = "UNKNOWN" } of vms) vmStates[status] = (vmStates[status] ?? 0) + 1;
  const odd = state === "ACTIVE" ? vms.filter(({ status }) => status !== "RUNNING") : [];
  const said =
    describeFaults(faultsOf(live)) ?? (isMultiHost(live) ? undefined : live.vms[0]?.statusMessage);
  const reason = odd.map(({ name, status }) => `${name} is ${status}`).join("; ") || said;
  return { state, vmStates, reason: reason || REASONS[state] };
}

export function sliceHealth(outputs: Values): Health {
  const { state = "", reason, vmStates = {} } = outputs as Partial<Vitals>;
  const hasNoVms = Object.keys(vmStates).length === 0;
  const unreached = { ACTIVATING: "queued", FAILED: "refused" } as Record<string, Phase>;
  const isUneven = state === "ACTIVE" && Object.keys(vmStates).some((one) => one !== "RUNNING");
  return {
    // A state that we have never heard of is taken to be passing.
    phase: (hasNoVms ? unreached[state] : undefined) ?? PHASES[state] ?? "pending",
    unwell: IN_REPAIR.includes(state) || isUneven,
    reason,
    ...(state === NO_GROUP ? { remnant: true } : {}),
    ...(hasExpired(outputs) ? { expired: true } : {}),
  };
}

export const healthOfLive = (live: LiveSlice): Health => sliceHealth({ ...vitalsOf(live) });
