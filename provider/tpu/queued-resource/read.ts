/** A queued resource as the service returns it, together with its nodes. */
import type { Status } from "../../google/standard/errors";
import { lastSegment, partsOfName } from "../../google/standard/names";
import type { Run } from "../../run/run";
import { Store, type Version } from "../api";
import type { NodeSpec } from "../node/fields";
import type { LiveNode } from "../node/read";

interface SliceParams {
  nodeCount?: number;
  nodeIdPrefix?: string;
  workloadType?: string;
}

interface RequestedNode {
  nodeId?: string;
  node?: Partial<NodeSpec>;
  multisliceParams?: SliceParams;
  multiNodeParams?: SliceParams;
}

export interface Request {
  name: string;
  createTime?: string;
  state?: { state?: string; stateInitiator?: string; failedData?: { error?: Status } };
  tpu?: { nodeSpec?: RequestedNode[] };
  spot?: object;
  bestEffort?: object;
  guaranteed?: object;
  reservationName?: string;
  queueingPolicy?: object;
  provisioningModel?: string;
  runDuration?: object;
}

export interface LiveRequest {
  request: Request;
  /** The slices that exist so far. */
  nodes: LiveNode[];
}

const WITHOUT_NODES = ["CREATING", "ACCEPTED", "WAITING_FOR_RESOURCES", "SUSPENDED", "FAILED"];
export function stateOfRequest(request: Request | undefined): string {
  return request ? (request.state?.state ?? "STATE_UNSPECIFIED") : "not listed";
}

export function requestStore(run: Run, version: Version): Store<Request> {
  return new Store(run, version, "queuedResources");
}

export function requestedNode(request: Request): RequestedNode {
  return request.tpu?.nodeSpec?.[0] ?? {};
}

export function sliceParams(requested: RequestedNode): SliceParams | undefined {
  return requested.multisliceParams ?? requested.multiNodeParams;
}

/** The full names of the nodes that a request asks for. */
export function sliceNames(request: Request): string[] {
  const { parent, name } = partsOfName(request.name);
  const ids = (request.tpu?.nodeSpec ?? []).flatMap((requested) => {
    const params = sliceParams(requested);
    if (!params) return [requested.nodeId || name];
    return Array.from(
      { length: params.nodeCount ?? 0 },
      (_, index) => `${params.nodeIdPrefix || name}-${index}`,
    );
  });
  return ids.map((id) => `${parent}/nodes/${id}`);
}

function belongsTo(request: Request): (node: LiveNode | undefined) => node is LiveNode {
  return (node): node is LiveNode =>
    lastSegment(node?.queuedResource ?? "") === lastSegment(request.name);
}

export function slicesAmong(request: Request, nodes: Map<string, LiveNode>): LiveNode[] {
  return sliceNames(request)
    .map((name) => nodes.get(name))
    .filter(belongsTo(request));
}

export async function readSlices(
  request: Request,
  read: (name: string) => Promise<LiveNode | undefined>,
): Promise<LiveNode[]> {
  return (await Promise.all(sliceNames(request).map(read))).filter(belongsTo(request));
}

export async function withNodes(
  request: Request,
  read: (name: string) => Promise<LiveNode | undefined>,
): Promise<LiveRequest> {
  const none = WITHOUT_NODES.includes(stateOfRequest(request));
  return { request, nodes: none ? [] : await readSlices(request, read) };
}
