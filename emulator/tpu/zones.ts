/**
 * Which zones answer. Both refusals are recorded; which zone gets which is inferred: one in a
 * region that has TPUs is merely empty, and any other is forbidden.
 */
import { ApiError, typed } from "../google/errors";
import { type Call, type Method, page } from "../google/methods";
import { locationName, parseName, regionOf } from "../google/names";
import type { JsonObject } from "../json";
import { tpuZones } from "./hardware";

function checkZone({ cloud, location, project }: Call): void {
  if (tpuZones(cloud).some((zone) => regionOf(zone) === regionOf(location))) return;
  throw new ApiError(
    "PERMISSION_DENIED",
    `Location ${location} is not found or access is unauthorized.`,
    [
      typed("rpc.ErrorInfo", {
        reason: "LOCATION_POLICY_VIOLATED",
        domain: "googleapis.com",
        metadata: { consumer: `projects/${project}`, location },
      }),
    ],
  );
}

/** Makes methods refuse an unknown zone. Lists also take `-`, for every zone. */
export function zonal(methods: Method[]): Method[] {
  return methods.map((method) => ({
    ...method,
    handle(call) {
      if (call.location !== "-" || !method.query?.includes("pageToken")) checkZone(call);
      return method.handle(call);
    },
  }));
}

/** A page that leaves out what unreachable zones hold, and says so. */
export function reachablePage(
  call: Call,
  field: string,
  names: string[],
  view: (name: string) => unknown,
): JsonObject {
  const down = call.cloud.state.unreachable.filter((zone) => [zone, "-"].includes(call.location));
  const reachable = names.filter((name) => !down.includes(parseName(name).location));
  return {
    ...page(call, field, reachable, view),
    unreachable: down.length > 0 ? down.map((zone) => locationName(call.project, zone)) : undefined,
  };
}
