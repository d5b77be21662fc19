/** What the states of nodes and queued resources mean. Waits, diffs and commands all go by this. */
import { type Health, isDead, type Phase } from "../lifecycle/health";
import type { Machines } from "../lifecycle/inspection";
import { type Values, valuesOf } from "../schema/fields";
import { durationMs } from "../schema/scalars";
import { LONGEST_FLEX_START } from "./tier";

/** What a node, or its outputs, say of its health. */
interface Vitals {
  state?: string;
  health?: string;
  healthDescription?: string;
  symptoms?: { symptomType?: string; details?: string; createTime?: string }[];
}

type Slice = Omit<Machines, "hosts">;

/** The state of a granted slice whose node no longer exists. */
export const GONE = "GONE";

const NODE_PHASES: Record<string, Phase> = {
  READY: "running",
  STOPPED: "idle",
  DELETING: "ending",
  PREEMPTED: "dead",
  TERMINATED: "dead",
  [GONE]: "dead",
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

export function isAtRest({ state }: Vitals): boolean {
  return nodePhase(state) === "running" || nodePhase(state) === "idle";
}

function latestSymptom({ symptoms = [] }: Vitals): string | undefined {
  const [latest] = [...symptoms].sort(
    (a, b) => Date.parse(b.createTime ?? "") - Date.parse(a.createTime ?? ""),
  );
  return latest && [latest.symptomType, latest.details].filter(Boolean).join(": ");
}

export function nodeHealth(node: Vitals): Health {
  const { state, health = "", healthDescription } = node;
  const sick = /UNHEALTHY|TIMEOUT/.test(health);
  return {
    phase: nodePhase(state),
    unwell: sick || TROUBLED_STATES.includes(String(state)),
    reason: (sick && healthDescription) || latestSymptom(node) || (sick ? health : undefined),
  };
}

/** What an ACTIVE request's slices say of it. It is lost once they all are: until then, Google may swap one in. */
function healthOfSlices(slices: Slice[]): Health {
  // A slice that could not be seen is taken at the request's word.
  const phases = slices.map(({ state }) => (state ? nodePhase(state) : "running"));
  const phase =
    (["running", "pending", "idle", "ending", "dead"] as const).find((one) =>
      phases.includes(one),
    ) ?? "running";
  const troubled = slices.filter(
    ({ standing, state }) => standing === "UNWELL" || isDeadNode(state),
  );
  const described = troubled.map(
    ({ name, state, reason }) => `${name} is ${state}${reason ? `: ${reason}` : ""}`,
  );
  return {
    phase,
    unwell: troubled.length > 0,
    partlyLost: !isDead({ phase }) && troubled.some(({ state }) => isDeadNode(state)),
    belied: phase !== "running",
    reason: described.join("; ") || slices.find(({ reason }) => reason)?.reason,
  };
}

/** The service does not say when a request that has ended was granted, so this counts from the asking. */
export function hasExpired({ state, runDuration, provisioningModel, createTime }: Values): boolean {
  const longest =
    durationMs(String(valuesOf(runDuration).maxRunDuration)) ??
    (provisioningModel === "FLEX_START" ? LONGEST_FLEX_START : Infinity);
  return state !== "FAILED" && Date.parse(String(createTime)) + longest <= Date.now();
}

export function requestHealth(outputs: Values): Health {
  const { state, error, stateInitiator, runDuration, slices = [] } = outputs;
  const finished = Date.parse(String(valuesOf(runDuration).terminationTime)) <= Date.now();
  const times = { finished, ...(hasExpired(outputs) ? { expired: true } : {}) };
  if (state === "ACTIVE") return { ...healthOfSlices(slices as Slice[]), ...times };
  const ended =
    isDeadRequest(state) && stateInitiator
      ? `ended by the ${String(stateInitiator).toLowerCase()}`
      : undefined;
  const reason = (valuesOf(error).message as string | undefined) || ended;
  return { phase: requestPhase(state), ...times, reason };
}
