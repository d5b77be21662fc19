/** Between a queued resource's declaration and the service's form of it. */
import { marked } from "../../google/labels";
import { lastSegment, locationName } from "../../google/standard/names";
import type { StepContext } from "../../run/context";
import { equivalent, partsOf } from "../../schema/compare";
import {
  childPath,
  type Draft,
  type Field,
  object,
  type Values,
  valuesOf,
} from "../../schema/fields";
import { plain } from "../../schema/outputs";
import { getPath, type UpdatableField, updatableFields, withPath } from "../../schema/updatable";
import { bothSpellings } from "../hardware";
import { observeLocation } from "../location";
import { nodeFields, type NodeSpec } from "../node/fields";
import { type Host, hostsOf, type LiveNode, pick } from "../node/read";
import { type RequestSpec, usesAlpha, windowOf } from "./fields";
import { type LiveRequest, requestedNode, sliceNames, sliceParams, stateOfRequest } from "./read";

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
  withAlpha: boolean,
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
    ...(withAlpha ? alpha : {}),
    node: currentNode(requested.node ?? {}, nodes, declared.node ?? {}),
    unevenFields: unevenFields(nodes, declared.node ?? {}),
    sliceCount: slices.length,
    nodeId: requested.nodeId,
    nodeIdPrefix: params && (params.nodeIdPrefix || lastSegment(request.name)),
    spot: Boolean(request.spot ?? request.bestEffort),
    state: stateOfRequest(request),
    stateInitiator: request.state?.stateInitiator,
    error: error && { code: error.code, message: error.message ?? "" },
    slices,
    hosts: slices.flatMap(({ hosts }) => hosts),
  };
}

/**
 * The node as the slices have it. The request is only a record of what was first asked, and its
 * spelling is kept where that is what is declared, in case the service has rewritten it on the nodes.
 */
function currentNode(
  asked: Partial<NodeSpec>,
  nodes: LiveNode[],
  declared: Draft<NodeSpec>,
): Partial<NodeSpec> {
  const [first] = nodes;
  if (!first) return { ...asked, ...bothSpellings(asked) } as Partial<NodeSpec>;
  const current = (field: Field, path: string): unknown => {
    const parts = partsOf(field);
    const [wanted, requested, actual] = [declared, asked, first].map((node) =>
      path ? getPath(node, path) : node,
    );
    if (parts && (requested ?? wanted))
      return Object.fromEntries(
        parts.map(([key, part]) => [key, current(part, childPath(path, key))]),
      );
    return wanted === undefined || equivalent(field, wanted, requested, {})
      ? requested
      : (actual ?? requested);
  };
  const fixed = plain(current(object(nodeFields), "")) as Partial<NodeSpec>;
  const requested = { ...bothSpellings(fixed), ...fixed } as Partial<NodeSpec>;
  return updatableFields(object(nodeFields)).reduce((node, { path, field }) => {
    const values = nodes.map((one) => getPath(one, path));
    // A key that any slice has must show, so that it can be taken out.
    return withPath(
      node,
      path,
      field.traits.foreignKeys ? Object.assign({}, ...values.reverse()) : values[0],
    );
  }, requested);
}

/** The changeable fields in which the slices differ. In maps, only the declared keys count. */
function unevenFields([first, ...others]: LiveNode[], declared: Draft<NodeSpec>): string[] {
  const differs = ({ path, field }: UpdatableField, node: LiveNode): boolean => {
    const [a, b] = [getPath(first, path), getPath(node, path)];
    if (!field.traits.foreignKeys) return !equivalent(field, a, b, {});
    return Object.keys(valuesOf(getPath(declared, path))).some(
      (key) => valuesOf(a)[key] !== valuesOf(b)[key],
    );
  };
  return updatableFields(object(nodeFields))
    .filter((one) => others.some((node) => differs(one, node)))
    .map(({ path }) => `node.${path}`);
}
