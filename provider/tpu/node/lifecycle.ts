/** The life of a node, which is the same in API v1 and v2. */
import { CloudError } from "../../run/errors";
import type { Draft, Values } from "../../schema/fields";
import type { Kind } from "../../lifecycle/kind";
import type { Problem } from "../../schema/parse";
import { HOUR, MINUTE, type Run } from "../../run/run";
import { oneOf } from "../../schema/scalars";
import type { Step } from "../../run/step";
import type { Operation } from "../../google/api";
import { type Labels, marked, marksIn } from "../../google/labels";
import { Store, type Version } from "../api";
import { describeShape, hardwareOf, type Shape } from "../hardware";
import { findIn, fullNames, located, type Located, observeLocation, submit } from "../location";
import type { NodeSpec } from "./fields";
import { follow, watch } from "../waiting";

export interface Host {
  /** The worker's number within its slice, from 0. */
  worker: number;
  /** Its address within the network. */
  internalIp: string;
  /** Its public address, if it has one. */
  externalIp?: string;
  /** The port of its TPU service. */
  port?: number;
}

export interface NetworkEndpoint {
  /** The worker's address within the network. */
  ipAddress?: string;
  /** The port of its TPU service. */
  port?: number;
  /** How it is reached from outside. */
  accessConfig?: {
    /** Its public address, if it has one. */
    externalIp?: string;
  };
}

export interface Symptom {
  /** Such as `OUT_OF_MEMORY`. */
  symptomType?: string;
  /** The service's description. */
  details?: string;
  /** The worker that it was seen on. */
  workerId?: string;
  /** When it was seen. */
  createTime?: string;
}

export interface NodeStatus {
  /** Such as `READY`, `STOPPED` or `PREEMPTED`. */
  state: string;
  /** Such as `HEALTHY`. A working node may report none. */
  health?: string;
  /** Why the node is unhealthy. */
  healthDescription?: string;
  /** The service's endpoint for each worker. */
  networkEndpoints: NetworkEndpoint[];
  /** Every worker, in the service's order. */
  hosts: Host[];
  /** Recent faults, such as running out of memory. */
  symptoms: Symptom[];
  /** The API version that made the node. */
  apiVersion?: string;
  /** When the node was made. */
  createTime: string;
}

export const NODE_STATUS = [
  "state",
  "health",
  "healthDescription",
  "networkEndpoints",
  "hosts",
  "symptoms",
  "apiVersion",
  "createTime",
] as const;

/** A node as the service returns it. */
export type LiveNode = Partial<NodeSpec> &
  Partial<Omit<NodeStatus, "hosts">> & {
    name: string;
    id?: string;
    queuedResource?: string;
    tensorflowVersion?: string;
  };

export type DesiredState = "RUNNING" | "STOPPED";

export const desiredStateField = oneOf("RUNNING", "STOPPED").absentMeans("RUNNING").updatable();

const DEAD = ["PREEMPTED", "TERMINATED", "DELETING"];
const AT_REST = ["READY", "STOPPED"];

export const isDeadNode = (state: unknown): boolean => DEAD.includes(state as string);
const isAtRest = (node: LiveNode): boolean => AT_REST.includes(node.state ?? "");
const stateOf = (node: LiveNode | undefined): string => node?.state ?? "not listed";

export function nodeStore(run: Run, version: Version): Store<LiveNode> {
  return new Store(run, version, "nodes");
}

export function hostsOf({ networkEndpoints = [] }: LiveNode): Host[] {
  return networkEndpoints.map(({ ipAddress = "", port, accessConfig }, worker) => ({
    worker,
    internalIp: ipAddress,
    externalIp: accessConfig?.externalIp || undefined,
    port,
  }));
}

export function pick(object: object, keys: readonly string[]): Values {
  return Object.fromEntries(keys.map((key) => [key, (object as Values)[key]]));
}

/** The outputs of a node, with `keys` copied as they are. */
export function observeNode(node: LiveNode, keys: readonly string[]): Values {
  return {
    ...pick(node, [...NODE_STATUS, ...keys]),
    ...observeLocation(node),
    state: node.state ?? "STATE_UNSPECIFIED",
    networkEndpoints: node.networkEndpoints ?? [],
    symptoms: node.symptoms ?? [],
    hosts: hostsOf(node),
    desiredState: node.state === "STOPPED" || node.state === "STOPPING" ? "STOPPED" : "RUNNING",
  };
}

/** Waits until a node is READY or STOPPED. Losing it on the way counts as the zone having no room. */
export async function waitForNode(
  store: Store<LiveNode>,
  node: LiveNode,
  step: Step,
  saw?: (node: LiveNode) => void,
): Promise<LiveNode> {
  const isOver = (now: LiveNode): boolean => isAtRest(now) || isDeadNode(now.state);
  const settled = isOver(node)
    ? node
    : await watch(step, store, node.name, (now) => {
        if (now) saw?.(now);
        return !now || isOver(now) ? { done: now } : { waiting: stateOf(now) };
      });
  if (settled && isAtRest(settled)) return settled;
  throw lostNode(settled, step);
}

function lostNode(node: LiveNode | undefined, { action }: Step): CloudError {
  const what = node
    ? `it is ${node.state}`
    : "it vanished, as nodes do when a zone runs out of capacity";
  return new CloudError(
    action === "create" ? "stock-out" : "failed",
    `${what}. Run \`pulumi up\` again to have a new one.`,
  );
}

/** Waits for an operation that changes a node, and for the node to come to rest. */
export async function changeNode(
  store: Store<LiveNode>,
  before: LiveNode,
  operation: Operation,
  step: Step,
): Promise<LiveNode> {
  const unchanged = JSON.stringify(before);
  const after = await follow(step, store, before.name, {
    operation,
    assess: (now) =>
      !now || isDeadNode(now.state) || (isAtRest(now) && JSON.stringify(now) !== unchanged)
        ? "ask"
        : "pending",
    describe: (now) => (now && isAtRest(now) ? "updating" : stateOf(now)),
  });
  if (!after) throw lostNode(after, step);
  return waitForNode(store, after, step);
}

export async function setPower(
  store: Store<LiveNode>,
  node: LiveNode,
  desired: DesiredState,
  step: Step,
): Promise<LiveNode> {
  if ((node.state === "STOPPED") === (desired === "STOPPED")) return node;
  const verb = desired === "STOPPED" ? "stop" : "start";
  return changeNode(store, node, await store.api.send("POST", node.name, { verb, body: {} }), step);
}

export async function deleteNode(
  store: Store<LiveNode>,
  node: LiveNode,
  step: Step,
): Promise<void> {
  const isGone = (now: LiveNode | undefined): boolean => !now || now.createTime !== node.createTime;
  if (node.state !== "DELETING") {
    const left = await follow(step, store, node.name, {
      operation: await store.api.send("DELETE", node.name),
      assess: (now) => (isGone(now) ? "finished" : now?.state === "DELETING" ? "pending" : "ask"),
      describe: stateOf,
    });
    if (isGone(left)) return;
  }
  const stuck = await watch(step, store, node.name, (now) =>
    !isGone(now) && now?.state === "DELETING" ? { waiting: "DELETING" } : { done: !isGone(now) },
  );
  if (stuck) throw new CloudError("busy", "it is still there after a delete.");
}

type NodeArguments = Located & { labels?: Labels };

/** What `tpu.Node` and `tpu.Vm` share. `sent` names the arguments that make up the request's body. */
export function nodeLifecycle<Spec extends NodeArguments>(
  version: Version,
  sent: readonly string[],
): Omit<Kind<Spec, LiveNode>, "type" | "noun" | "fields" | "outputs" | "observe"> {
  const store = ({ run }: Step): Store<LiveNode> => nodeStore(run, version);
  return {
    ...located<Spec>(),
    timeouts: { create: HOUR, update: 30 * MINUTE, delete: 30 * MINUTE },
    targets: (spec) => fullNames(spec, "nodes"),
    find: (spec, step) => findIn(store(step), spec, step, (node) => marksIn(node.labels)),
    get: (id, step) => store(step).get(id),
    getCached: (id, step) => store(step).getCached(id),
    identify: (node) => ({
      id: node.name,
      uid: node.id ?? node.createTime,
      ...marksIn(node.labels),
      markable: version !== "v1",
    }),
    isDead: ({ state }) => isDeadNode(state),
    async create(spec, step) {
      const [name = ""] = fullNames(spec, "nodes");
      const body = { ...pick(spec, sent), labels: marked(spec.labels, step.context) };
      const node = await follow(step, store(step), name, {
        operation: await submit(store(step), name, body, step),
        creating: true,
        assess(now) {
          if (!now) return "ask";
          step.saw(now);
          return now.state === "READY" ? "finished" : isDeadNode(now.state) ? "ask" : "pending";
        },
        describe: stateOf,
      });
      if (!node) throw lostNode(node, step);
      return node;
    },
    settle: (node, _spec, step) => waitForNode(store(step), node, step, (now) => step.saw(now)),
    remove: (node, step) => deleteNode(store(step), node, step),
  };
}

type Powered = Shape & {
  desiredState?: DesiredState;
  schedulingConfig?: NodeSpec["schedulingConfig"];
};

export function powerProblems(draft: Draft<Powered>): Problem[] {
  if (draft.desiredState !== "STOPPED") return [];
  const refuse = (why: string): Problem[] => [
    {
      field: "desiredState",
      reason: `cannot be STOPPED: ${why}. To stop paying for it, remove it from the program.`,
    },
  ];
  if (hardwareOf(draft)?.singleHost === false) {
    return refuse(
      `${describeShape(draft)} has several hosts, and the service stops only single-host nodes`,
    );
  }
  return draft.schedulingConfig?.spot ? refuse("a spot node can never be started again") : [];
}
