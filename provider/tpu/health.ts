/** What the states of nodes and queued resources mean. Waits, diffs and commands all go by this. */
import { type Health, isDead, type Phase } from "../lifecycle/kind";
import { type Values, valuesOf } from "../schema/fields";
import type { LiveNode } from "./node/read";
import type { LiveRequest } from "./queued-resource/read";

const NODE_PHASES: Record<string, Phase> = {
  READY: "running",
  STOPPED: "idle",
  DELETING: "ending",
  PREEMPTED: "dead",
  TERMINATED: "dead",
};

const REQUEST_PHASES: Record<string, Phase> = {
  ACCEPTED: "queued",
  WAITING_FOR_RESOURCES: "queued",
  ACTIVE: "running",
  SUSPENDING: "ending",
  DELETING: "ending",
  SUSPENDED: "dead",
  FAILED: "refused",
};

const TROUBLED_STATES = ["REPAIRING", "UNKNOWN", "HIDDEN"];

/** A state that we have never heard of is taken to be passing. */
const nodePhase = (state: unknown): Phase => NODE_PHASES[String(state)] ?? "pending";
const requestPhase = (state: unknown): Phase => REQUEST_PHASES[String(state)] ?? "pending";

export const isDeadNode = (state: unknown): boolean => isDead({ phase: nodePhase(state) });
export const isDeadRequest = (state: unknown): boolean => isDead({ phase: requestPhase(state) });

export function isAtRest({ state }: LiveNode): boolean {
  return nodePhase(state) === "running" || nodePhase(state) === "idle";
}

function latestSymptom(nodes: LiveNode[]): string | undefined {
  const [latest] = nodes
    .flatMap(({ symptoms = [] }) => symptoms)
    .sort((a, b) => Date.parse(b.createTime ?? "") - Date.parse(a.createTime ?? ""));
  return latest && [latest.symptomType, latest.details].filter(Boolean).join(": ");
}

function complaints(nodes: LiveNode[]): Omit<Health, "phase"> {
  const sick = nodes.find(({ health }) => /UNHEALTHY|TIMEOUT/.test(health ?? ""));
  return {
    unwell: Boolean(sick),
    reason: sick?.healthDescription || latestSymptom(nodes) || sick?.health,
  };
}

export function nodeHealth({ state }: Values, node?: LiveNode): Health {
  const { unwell, reason } = complaints(node ? [node] : []);
  return {
    phase: nodePhase(state),
    unwell: unwell || TROUBLED_STATES.includes(String(state)),
    reason,
  };
}

export function requestHealth(
  { state, error, stateInitiator, runDuration }: Values,
  live?: LiveRequest,
): Health {
  const { unwell, reason } = complaints(live?.nodes ?? []);
  const ended =
    isDeadRequest(state) &&
    stateInitiator &&
    `ended by the ${String(stateInitiator).toLowerCase()}`;
  return {
    phase: requestPhase(state),
    finished: Date.parse(String(valuesOf(runDuration).terminationTime)) <= Date.now(),
    unwell,
    reason: (valuesOf(error).message || ended || reason) as string | undefined,
  };
}
