import { isClass } from "../core/errors";
import { type Listing, whole } from "../google/api";
import { guardKind } from "../google/guard";
import { marksIn } from "../google/labels";
import { tpuEndpoint } from "./api";
import { nodeStore } from "./nodes";
import { marksOfRequest, requestStore, slicesAmong } from "./requests";

/** Most projects are refused API v1, and then have no nodes in it. */
function noneIfRefused(error: unknown): Listing<never> {
  if (!isClass(error, "denied", "invalid", "gone")) throw error;
  return { items: [], unreachable: [] };
}

export const tpuGuard = guardKind({
  type: "tpu:Guard",
  regional: false,
  endpoint: tpuEndpoint,
  async leftovers(run, { project }, mark) {
    const [legacy, current, requests] = await Promise.all([
      nodeStore(run, "v1").list(project, "-").catch(noneIfRefused).then(whole),
      nodeStore(run, "v2").list(project, "-").then(whole),
      requestStore(run, "v2").list(project, "-").then(whole),
    ]);
    const byName = new Map([...legacy, ...current].map((node) => [node.name, node]));
    return [
      ...requests.filter(
        (request) =>
          marksOfRequest({ request, nodes: slicesAmong(request, byName) }).stack === mark,
      ),
      ...[...byName.values()].filter(
        (node) => !node.queuedResource && marksIn(node.labels).stack === mark,
      ),
    ].map(({ name }) => name);
  },
});
