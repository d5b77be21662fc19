import { whole } from "../google/api";
import { guardKind } from "../google/guard";
import { marksIn } from "../google/labels";
import { tpuEndpoint } from "./api";
import { inventory } from "./inventory";
import { marksOfRequest } from "./queued-resource/read";

export const tpuGuard = guardKind({
  type: "tpu:Guard",
  regional: false,
  endpoint: tpuEndpoint,
  async leftovers(run, { project }, mark) {
    const { requests, nodes, unreachable } = await inventory(run, project);
    const items = [
      ...requests.filter((live) => marksOfRequest(live).stack === mark).map((live) => live.request),
      ...nodes.filter((node) => marksIn(node.labels).stack === mark),
    ];
    return whole({ items, unreachable }).map(({ name }) => name);
  },
});
