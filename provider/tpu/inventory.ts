import { isClass } from "../run/errors";
import type { Run } from "../run/run";
import type { Listing } from "../google/api";
import { type LiveNode, nodeStore } from "./node/lifecycle";
import { type LiveRequest, type Request, requestStore, slicesAmong } from "./queued-resource/read";

export interface Inventory {
  requests: LiveRequest[];
  /** The nodes that belong to no request, each as the API version that made it shows it. */
  nodes: LiveNode[];
  unreachable: string[];
}

export const isLegacy = (node: LiveNode): boolean => node.apiVersion?.startsWith("V1") ?? false;

function ifRefused<T>(instead: () => Promise<T>): (error: unknown) => Promise<T> {
  return (error) =>
    isClass(error, "denied", "invalid", "gone") ? instead() : Promise.reject(error);
}

/** All the TPUs of a project. Only v2alpha1 shows a request's provisioning model and run duration. */
export async function inventory(
  run: Run,
  project: string,
  version: "v2" | "v2alpha1" = "v2",
): Promise<Inventory> {
  const stable = (): Promise<Listing<Request>> => requestStore(run, "v2").list(project, "-");
  // Most projects are refused API v1, and then have no nodes in it.
  const none = async (): Promise<Listing<LiveNode>> => ({ items: [], unreachable: [] });
  const listings = await Promise.all([
    nodeStore(run, "v1").list(project, "-").catch(ifRefused(none)),
    nodeStore(run, "v2").list(project, "-"),
    version === "v2"
      ? stable()
      : requestStore(run, version).list(project, "-").catch(ifRefused(stable)),
  ]);
  const [legacy, current, requests] = listings;
  const nodes = [...legacy.items, ...current.items, ...legacy.items.filter(isLegacy)];
  const byName = new Map(nodes.map((node) => [node.name, node]));
  return {
    requests: requests.items.map((request) => ({ request, nodes: slicesAmong(request, byName) })),
    nodes: [...byName.values()].filter((node) => !node.queuedResource),
    unreachable: [...new Set(listings.flatMap(({ unreachable }) => unreachable))],
  };
}
