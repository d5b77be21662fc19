import { gcloudCommand } from "../google/gcloud";
import { marksIn } from "../google/labels";
import { defaultPlace, requirePlace } from "../google/location";
import { lastSegment, partsOfName } from "../google/standard/names";
import type { Inventory, Listed, Listing } from "../lifecycle/inspection";
import { isClass } from "../run/errors";
import type { Run } from "../run/run";
import { type LiveNode, nodeStore } from "./node/read";
import { marksOfRequest } from "./queued-resource/marks";
import {
  type LiveRequest,
  type Request,
  requestedNode,
  requestStore,
  slicesAmong,
} from "./queued-resource/read";

interface ProjectTpus {
  requests: LiveRequest[];
  /** The nodes that belong to no request, each as the API version that made it shows it. */
  nodes: LiveNode[];
  unreachable: string[];
}

const isLegacy = (node: LiveNode): boolean => node.apiVersion?.startsWith("V1") ?? false;

function ifRefused<T>(instead: () => Promise<T>): (error: unknown) => Promise<T> {
  return (error) =>
    isClass(error, "denied", "invalid", "gone") ? instead() : Promise.reject(error);
}

/** All the TPUs of a project. Only v2alpha1 shows a request's provisioning model and run duration. */
async function listProject(
  run: Run,
  project: string,
  version: "v2" | "v2alpha1",
): Promise<ProjectTpus> {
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

/** The three inventories are asked together, and share the calls that are under way. */
function sharedListing(
  run: Run,
  project: string,
  version: "v2" | "v2alpha1",
): Promise<ProjectTpus> {
  const underWay = run.once("tpu listings", () => new Map<string, Promise<ProjectTpus>>());
  const key = `${project} ${version}`;
  const listing =
    underWay.get(key) ?? listProject(run, project, version).finally(() => underWay.delete(key));
  underWay.set(key, listing);
  return listing;
}

function tpuInventory<Live>(select: (tpus: ProjectTpus) => Listed<Live>[]): Inventory<Live> {
  return {
    group: "tpus",
    marked: true,
    async scopes(run, { known, project, required }) {
      const usual = project ?? (await defaultPlace(run, "project", known[0]?.project));
      const first = usual || required ? await requirePlace(run, "project", usual) : undefined;
      const projects = new Set([first, ...known.map((scope) => scope.project)]);
      return [...projects].flatMap((one) => (one ? [{ project: one }] : []));
    },
    async list(run, { project = "" }, { detailed }) {
      const tpus = await sharedListing(run, project, detailed ? "v2alpha1" : "v2");
      return { items: select(tpus), unreachable: tpus.unreachable.map(lastSegment) };
    },
  };
}

function named(id: string, command: string, ...flags: string[]): Omit<Listed, "live"> {
  const { project, location, name } = partsOfName(id);
  const removal = gcloudCommand(
    `compute tpus ${command} delete`,
    name,
    ...flags,
    `--zone=${location}`,
    `--project=${project}`,
  );
  return { id, name, zone: location, removal };
}

function listedNode(node: LiveNode): Listed<LiveNode> {
  const { labels } = node;
  return { live: node, ...named(node.name, "tpu-vm"), labels, mark: marksIn(labels).stack };
}

export const legacyNodeInventory = tpuInventory(({ nodes }) =>
  nodes.filter(isLegacy).map(listedNode),
);

export const vmInventory = tpuInventory(({ nodes }) =>
  nodes.filter((node) => !isLegacy(node)).map(listedNode),
);

export const requestInventory = tpuInventory(({ requests }) =>
  requests.map((live) => ({
    live,
    ...named(live.request.name, "queued-resources", "--force"),
    labels: (live.nodes[0] ?? requestedNode(live.request).node)?.labels,
    mark: marksOfRequest(live).stack,
  })),
);
