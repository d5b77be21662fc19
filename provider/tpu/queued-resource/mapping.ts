/** Between a queued resource's declaration and the service's form of it. */
import { equivalent } from "../../schema/compare";
import type { Draft, Values } from "../../schema/fields";
import type { StepContext } from "../../lifecycle/stored-state";
import { type Labels, marked } from "../../google/labels";
import { lastSegment, locationName } from "../../google/standard/names";
import { observeLocation } from "../location";
import { nodeFields, type NodeSpec } from "../node/fields";
import { type Host, hostsOf, type LiveNode, pick } from "../node/lifecycle";
import { type RequestSpec, usesAlpha, windowOf } from "./fields";
import {
  type LiveRequest,
  requestedNode,
  sliceNames,
  sliceParams,
  stateOfRequest,
} from "./read";

export interface Slice {
  /** The node's short name. */
  name: string;
  /** The node's state. Absent until the node exists. */
  state?: string;
  /** The slice's workers, once the node exists. */
  hosts: Host[];
}

export interface RequestStatus {
  /** Such as `WAITING_FOR_RESOURCES`, `ACTIVE` or `SUSPENDED`. */
  state: string;
  /** Who caused the state: `USER`, or `SERVICE` as in a preemption. */
  stateInitiator?: string;
  /** The cause, if the request has failed. */
  error?: {
    /** A `google.rpc.Code`, such as 8 for no capacity. */
    code?: number;
    /** The service's reason. */
    message?: string;
  };
  /** Each slice's name, state and hosts. */
  slices: Slice[];
  /** The workers of all slices, in order. */
  hosts: Host[];
  /** The arguments in which the slices differ from each other. `up` evens out the declared ones. */
  unevenFields: string[];
  /** When the request was made. */
  createTime?: string;
}

export const REQUEST_STATUS = [
  "state",
  "stateInitiator",
  "error",
  "slices",
  "hosts",
  "unevenFields",
  "createTime",
];

const WHOLE_FIELDS = ["description", "tags", "dataDisks"] as const;

export function requestBody(spec: RequestSpec, context: StepContext): Values {
  const { sliceCount = 1, nodeIdPrefix, workloadType, reservationName } = spec;
  const parent = locationName(spec.project ?? "", spec.zone ?? "");
  const slices = { nodeCount: sliceCount, nodeIdPrefix, workloadType };
  const naming =
    sliceCount === 1
      ? { nodeId: spec.nodeId ?? spec.name }
      : usesAlpha(spec)
        ? { multiNodeParams: slices }
        : { multisliceParams: slices };
  const node = { ...spec.node, labels: marked(spec.node.labels, context) };
  return {
    ...pick(spec, ["guaranteed", "provisioningModel", "runDuration"]),
    tpu: { nodeSpec: [{ parent, ...naming, node }] },
    spot: spec.spot ? {} : undefined,
    reservationName:
      reservationName && !reservationName.includes("/")
        ? `${parent}/reservations/${reservationName}`
        : reservationName,
    queueingPolicy: policyBody(spec.queueingPolicy),
  };
}

/** The service takes one bound, or an interval. */
function policyBody(policy: RequestSpec["queueingPolicy"]): RequestSpec["queueingPolicy"] {
  const { start, end } = windowOf(policy ?? {}, Date.now());
  if (start === undefined || end === undefined || policy?.validInterval) return policy;
  return {
    validInterval: {
      startTime: new Date(start).toISOString(),
      endTime: new Date(end).toISOString(),
    },
  };
}

/** The queueing policy is left out: the service may turn its durations into times. */
export function observeRequest(
  { request, nodes }: LiveRequest,
  declared: Draft<RequestSpec>,
  hide: (text: string) => string,
): Values {
  const requested = requestedNode(request);
  const params = sliceParams(requested);
  const slices = sliceNames(request).map((name): Slice => {
    const node = nodes.find((one) => one.name === name);
    return { name: lastSegment(name), state: node?.state, hosts: node ? hostsOf(node) : [] };
  });
  const error = request.state?.failedData?.error;
  const alpha = {
    ...pick(request, ["provisioningModel", "runDuration"]),
    workloadType: params?.workloadType,
  };
  return {
    ...observeLocation(request),
    ...pick(request, ["guaranteed", "reservationName", "createTime"]),
    ...(usesAlpha(declared) ? alpha : {}),
    node: currentNode(requested.node ?? {}, nodes),
    unevenFields: unevenFields(nodes, declared.node ?? {}),
    sliceCount: slices.length,
    nodeId: requested.nodeId,
    nodeIdPrefix: params && (params.nodeIdPrefix || lastSegment(request.name)),
    spot: Boolean(request.spot ?? request.bestEffort),
    state: stateOfRequest(request),
    stateInitiator: request.state?.stateInitiator,
    error: error && { code: error.code, message: hide(error.message ?? "") },
    slices,
    hosts: slices.flatMap(({ hosts }) => hosts),
  };
}

/** The requested node, with its changeable fields as the first slice now has them. */
function currentNode(requested: Partial<NodeSpec>, nodes: LiveNode[]): Partial<NodeSpec> {
  const [first] = nodes;
  if (!first) return requested;
  const onAnySlice = (key: "labels" | "metadata"): Labels =>
    Object.assign({}, ...nodes.map((node) => node[key]).reverse());
  return {
    ...requested,
    ...pick(first, WHOLE_FIELDS),
    labels: onAnySlice("labels"),
    metadata: onAnySlice("metadata"),
    networkConfig: {
      ...requested.networkConfig,
      enableExternalIps: first.networkConfig?.enableExternalIps,
    },
  };
}

/** The changeable fields in which the slices differ. In maps, only the declared keys count. */
function unevenFields([first, ...others]: LiveNode[], declared: Draft<NodeSpec>): string[] {
  const differ = (same: (a: LiveNode, b: LiveNode) => boolean): boolean =>
    others.some((node) => first && !same(first, node));
  const isPublic = ({ networkConfig }: LiveNode): boolean =>
    networkConfig?.enableExternalIps ?? false;
  return [
    ...WHOLE_FIELDS.filter((key) =>
      differ((a, b) => equivalent(nodeFields[key], a[key], b[key], {})),
    ),
    ...(["labels", "metadata"] as const).filter((key) =>
      differ((a, b) =>
        Object.keys(declared[key] ?? {}).every((name) => a[key]?.[name] === b[key]?.[name]),
      ),
    ),
    ...(differ((a, b) => isPublic(a) === isPublic(b)) ? ["networkConfig.enableExternalIps"] : []),
  ].map((path) => `node.${path}`);
}
