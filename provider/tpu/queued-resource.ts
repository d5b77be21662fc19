import { CloudError } from "../core/errors";
import type { Draft } from "../core/fields";
import { everyOf } from "../core/every";
import { defineKind } from "../core/kind";
import { type Problem, when } from "../core/parse";
import { resourceClass } from "../core/resource";
import { HOUR } from "../core/run";
import type { Task } from "../core/task";
import { explainStatus } from "../google/errors";
import type { Store } from "./api";
import { catalogueProblems } from "./catalogue";
import { tpuGuard } from "./guard";
import { findIn, fullNames, located, locationProblems, submit, zonesOf } from "./location";
import { nodeProblems } from "./node-fields";
import { type LiveNode, nodeStore, removeNode, settleNode } from "./nodes";
import { patchNode } from "./patch";
import {
  type QueuedResourceArgs,
  requestFields,
  requestProblems,
  type RequestSpec,
  usesAlpha,
} from "./request-fields";
import { observeRequest, REQUEST_STATUS, requestBody, type RequestStatus } from "./request-mapping";
import {
  isDeadRequest,
  type LiveRequest,
  marksOfRequest,
  readSlices,
  type Request,
  requestStore,
  stateOfRequest,
  withNodes,
} from "./requests";
import { follow, watch } from "./waiting";

export type QueuedResourceState = RequestSpec &
  Required<Pick<RequestSpec, "name" | "project" | "zone">> &
  RequestStatus;

/** The service refuses a delete in these states, with or without force. */
const UNDELETABLE = ["CREATING", "PROVISIONING", "SUSPENDING", "DELETING"];

const requests = ({ run, declared }: Task): Store<Request> =>
  requestStore(run, usesAlpha(declared) ? "v2alpha1" : "v2");
const nodes = ({ run }: Task): Store<LiveNode> => nodeStore(run, "v2");
const withFreshNodes = (request: Request, task: Task): Promise<LiveRequest> =>
  withNodes(request, (name) => nodes(task).get(name));
const withListedNodes = (request: Request, task: Task): Promise<LiveRequest> =>
  withNodes(request, (name) => nodes(task).recall(name));

/** The full name of the request's first node, in each of its zones. */
function firstSliceNames(draft: Draft<RequestSpec>): string[] {
  const { sliceCount = 1, nodeId = draft.name, nodeIdPrefix = draft.name } = draft;
  const name = sliceCount === 1 ? nodeId : `${nodeIdPrefix}-0`;
  return draft.project && draft.name
    ? fullNames({ project: draft.project, zones: zonesOf(draft), name }, "nodes")
    : [];
}

async function sliceNameProblems(draft: Draft<RequestSpec>, task: Task): Promise<Problem[]> {
  if (task.recorded.name !== undefined) return [];
  const found = await Promise.all(
    firstSliceNames(draft).map((name) =>
      nodes(task)
        .glimpse(name)
        .catch(() => undefined),
    ),
  );
  const taken = found.find((node) => node && !node.queuedResource);
  return when(
    taken,
    "name",
    `leads to the node ${taken?.name}, which exists outside any request. Choose another name, nodeId or nodeIdPrefix.`,
    "nodeId",
    "nodeIdPrefix",
    "sliceCount",
  );
}

function endOf(request: Request | undefined, task: Task): CloudError {
  const again = "The next `pulumi up` asks again.";
  const failure = request?.state?.failedData?.error;
  if (failure) {
    const { errorClass, message } = explainStatus(failure, task.action === "create");
    const noRoom = errorClass === "stock-out" || errorClass === "quota";
    return new CloudError(
      noRoom ? errorClass : "failed",
      `the request FAILED: ${message} ${again}`,
    );
  }
  const by = request?.state?.stateInitiator
    ? ` by the ${request.state.stateInitiator.toLowerCase()}`
    : "";
  return new CloudError(
    "failed",
    `the request ${request ? `is ${stateOfRequest(request)}${by}` : "was deleted"}. ${again}`,
  );
}

async function settle(
  live: LiveRequest,
  { waitUntil }: RequestSpec,
  task: Task,
): Promise<LiveRequest> {
  // `keep` must not hold the stack's lock for as long as the queue takes.
  const queuedIsEnough = waitUntil === "SUBMITTED" || task.meta.restores !== undefined;
  // SUSPENDING ends as SUSPENDED or as FAILED, and only the latter gives a cause.
  const isOver = (state: string): boolean =>
    state !== "SUSPENDING" &&
    (state === "ACTIVE" || isDeadRequest(state) || (queuedIsEnough && state !== "CREATING"));
  if (isOver(stateOfRequest(live.request))) {
    if (isDeadRequest(stateOfRequest(live.request))) throw endOf(live.request, task);
    return live;
  }
  const request = await watch(task, requests(task), live.request.name, (now) => {
    if (now) task.saw({ request: now, nodes: [] });
    return !now || isOver(stateOfRequest(now)) ? { done: now } : { waiting: stateOfRequest(now) };
  });
  if (!request || isDeadRequest(stateOfRequest(request))) throw endOf(request, task);
  return withFreshNodes(request, task);
}

async function remove({ request }: LiveRequest, task: Task): Promise<void> {
  const store = requests(task);
  const same = (now: Request | undefined): Request | undefined =>
    now?.createTime === request.createTime ? now : undefined;
  const mustWait = (now: Request | undefined): boolean =>
    UNDELETABLE.includes(stateOfRequest(same(now)));
  const deletable = mustWait(request)
    ? await watch(task, store, request.name, (now) =>
        mustWait(now) ? { waiting: stateOfRequest(now) } : { done: same(now) },
      )
    : request;
  if (deletable) {
    const left = await follow(task, store, request.name, {
      operation: await store.api.send("DELETE", request.name, { query: { force: "true" } }),
      glance: (now) => (!same(now) ? "finished" : mustWait(now) ? "pending" : "ask"),
      describe: stateOfRequest,
    });
    if (same(left))
      throw new CloudError("busy", `it is still ${stateOfRequest(left)} after a delete.`);
  }
  const leftBehind = await readSlices(request, (name) => nodes(task).get(name));
  await Promise.all(leftBehind.map((node) => removeNode(nodes(task), node, task)));
}

export const queuedResourceKind = defineKind<RequestSpec, LiveRequest>({
  type: "tpu:QueuedResource",
  noun: "queued resource",
  fields: requestFields,
  outputs: REQUEST_STATUS,
  timeouts: { create: 24 * HOUR, update: 24 * HOUR, delete: 3 * HOUR },
  ...located<RequestSpec>(),
  validate: async (draft, task) => [
    ...locationProblems(draft),
    ...(draft.node ? nodeProblems(draft.node, "node.") : []),
    ...requestProblems(draft, task),
    ...(await catalogueProblems(draft, "v2", task)),
    ...(await sliceNameProblems(draft, task)),
  ],
  targets: (spec) => [...fullNames(spec, "queuedResources"), ...firstSliceNames(spec)],
  async find(spec, task) {
    const found = await findIn(requests(task), spec, task, (request) =>
      marksOfRequest({ request, nodes: [] }),
    );
    return found.map((request) => ({ request, nodes: [] }));
  },
  async get(id, task) {
    const request = await requests(task).get(id);
    return request && withFreshNodes(request, task);
  },
  async recall(id, task) {
    const request = await requests(task).recall(id);
    return request && withListedNodes(request, task);
  },
  identify(live, meta) {
    const marks = marksOfRequest(live);
    const markable = live.nodes.length > 0 && marks.owner === meta.owner;
    return { id: live.request.name, uid: live.request.createTime, ...marks, markable };
  },
  observe: (live, { declared, run }) =>
    observeRequest(live, declared, (text) => run.secrets.hide(text)),
  isDead: ({ state }) => isDeadRequest(state),
  async create(spec, task) {
    const [name = ""] = fullNames(spec, "queuedResources");
    const request = await follow(task, requests(task), name, {
      operation: await submit(requests(task), name, requestBody(spec, task.meta), task),
      creating: true,
      glance: (now) => (!now ? "ask" : stateOfRequest(now) === "CREATING" ? "pending" : "finished"),
      describe: stateOfRequest,
    });
    if (!request) throw endOf(request, task);
    return withFreshNodes(request, task);
  },
  settle,
  async update(live, spec, changes, task) {
    const nodeChanges = changes
      .filter(({ path }) => path.startsWith("node."))
      .map((change) => ({ ...change, path: change.path.slice("node.".length) }));
    if (stateOfRequest(live.request) !== "ACTIVE") {
      if (nodeChanges.length > 0)
        task.inform(
          "The request keeps its place. Its nodes get the change on the first `pulumi up` after they arrive.",
        );
      return live;
    }
    const patch = async (node: LiveNode): Promise<LiveNode> =>
      patchNode(
        nodes(task),
        await settleNode(nodes(task), node, task),
        spec.node,
        nodeChanges,
        task,
      );
    return { ...live, nodes: await everyOf(live.nodes.map(patch)) };
  },
  remove,
});

/** A place in Cloud TPU's queue, and the slices that it is granted. */
export class QueuedResource extends resourceClass<QueuedResourceArgs, QueuedResourceState>(
  queuedResourceKind,
  tpuGuard,
) {}
