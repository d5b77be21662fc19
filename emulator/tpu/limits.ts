/**
 * Capacity, quota and the create rate. How each refusal arrives, and that requests hold quota in
 * every state, is documented or reported. Inferred: that a stopped or dead node frees its capacity
 * but not its quota, and that the rate limit is a 429 that also covers queued resources.
 */
import type { Cloud } from "../google/cloud";
import { ApiError, status, type Status, typed } from "../google/errors";
import type { Call } from "../google/methods";
import { projectNumber } from "../google/names";

const IDLE_STATES = ["STOPPED", "PREEMPTED", "TERMINATED"];

export function freeSlices({ state }: Cloud, zone: string): number {
  const capacity = state.capacity[zone];
  if (capacity === undefined) return Infinity;
  const inZone = `/locations/${zone}/`;
  const placed = Object.values(state.nodes).filter(
    ({ node, work }) =>
      node.name.includes(inZone) &&
      !IDLE_STATES.includes(node.state) &&
      !(work?.verb === "create" && work.error),
  );
  return capacity - placed.length;
}

/** The error for an operation that needs a slice, if the zone has none to give. */
export function stockOut({ cloud, location }: Call): Status | undefined {
  if (freeSlices(cloud, location) > 0) return undefined;
  return status("RESOURCE_EXHAUSTED", `There is no more capacity in the zone "${location}"`);
}

function checkQuota({ cloud: { state }, project, location, parent }: Call, cores: number): void {
  const limit = state.quota[location];
  if (limit === undefined) return;
  const held = [...Object.entries(state.nodes), ...Object.entries(state.queuedResources)]
    .filter(([name]) => name.startsWith(`${parent}/`))
    .reduce((sum, [, record]) => sum + record.quotaHeld, 0);
  if (held + cores <= limit) return;
  const description = `Quota limit 'TPUCoresPerProjectPerZoneForTPUAPI' has been exceeded. Limit: ${limit} in zone ${location}.`;
  const violations = [{ subject: `project:${projectNumber(project)}`, description }];
  throw new ApiError("RESOURCE_EXHAUSTED", description, [
    typed("rpc.QuotaFailure", { violations }),
  ]);
}

function spendCreateRate({ cloud, project }: Call): void {
  const rate = cloud.state.createRate;
  if (!rate) return;
  const number = projectNumber(project);
  const recent = (rate.acceptedAt[number] ?? []).filter((at) => at > cloud.now - rate.windowMs);
  if (recent.length >= rate.limit) {
    throw new ApiError(
      "RESOURCE_EXHAUSTED",
      `Quota exceeded for limit 'CreateNode requests per minute' of project ${number}.`,
      [typed("rpc.ErrorInfo", { reason: "RATE_LIMIT_EXCEEDED", domain: "googleapis.com" })],
    );
  }
  rate.acceptedAt[number] = [...recent, cloud.now];
}

export function admitCreate(call: Call, cores: number): void {
  checkQuota(call, cores);
  spendCreateRate(call);
}
