import { explainStatus } from "../../google/standard/errors";
import { defineKind } from "../../lifecycle/kind";
import { allSettled } from "../../run/all-settled";
import { CloudError } from "../../run/errors";
import { HOUR } from "../../run/run";
import type { Step } from "../../run/step";
import type { Draft } from "../../schema/fields";
import { type Problem, when } from "../../schema/parse";
import type { Store } from "../api";
import { tpuCapacity } from "../capacity";
import { catalogueProblems } from "../catalogue";
import { requestExporter } from "../export";
import { tpuGuard } from "../guard";
import { isDeadRequest, requestHealth } from "../health";
import { requestInventory } from "../inventory";
import {
  fullNames,
  located,
  locationProblems,
  replacementRefusal,
  submit,
  zonalNaming,
  zonesOf,
} from "../location";
import { nodeProblems, placementDoubts } from "../node/fields";
import { deleteNode, waitForNode } from "../node/lifecycle";
import { markNode, patchNode } from "../node/patch";
import { type LiveNode, nodeStore } from "../node/read";
import { follow, watch } from "../waiting";
import { requestFields, requestProblems, type RequestSpec, usesAlpha } from "./fields";
import {
  observeRequest,
  REQUEST_STATUS,
  requestBody,
  type RequestStatus,
  type Slice,
} from "./mapping";
import { markableSlices, marksOfRequest } from "./marks";
import {
  type LiveRequest,
  readSlices,
  type Request,
  requestStore,
  stateOfRequest,
  withNodes,
} from "./read";

export type QueuedResourceState = RequestSpec &
  Required<Pick<RequestSpec, "name" | "project" | "zone">> &
  RequestStatus;

/** The service refuses a delete in these states, with or without force. */
const UNDELETABLE = ["CREATING", "PROVISIONING", "SUSPENDING", "DELETING"];

/** What was made through v2alpha1 shows all of itself only there, even once the declaration is respelt. */
const needsAlpha = ({ declared, recorded }: Step): boolean =>
  usesAlpha(declared) || usesAlpha(recorded);
const requests = (step: Step): Store<Request> =>
  requestStore(step.run, needsAlpha(step) ? "v2alpha1" : "v2");
const nodes = ({ run }: Step): Store<LiveNode> => nodeStore(run, "v2");
const withFreshNodes = (request: Request, step: Step): Promise<LiveRequest> =>
  withNodes(request, (name) => nodes(step).get(name));
const withListedNodes = (request: Request, step: Step): Promise<LiveRequest> =>
  withNodes(request, async (name) => {
    const listed = await nodes(step).getCached(name);
    const isPredecessor =
      Date.parse(listed?.createTime ?? "") < Date.parse(request.createTime ?? "");
    return listed && !isPredecessor ? listed : nodes(step).get(name);
  });

/** The dynamic host does not pass the first Ctrl-C on, so the wait cannot end on it. */
const HOW_TO_STOP =
  "To stop, press Ctrl-C twice. It keeps its place, and the next `pulumi up` takes it back";

/** The full name of the request's first node, in each of its zones. */
function firstSliceNames(draft: Draft<RequestSpec>): string[] {
  const { sliceCount = 1, nodeId = draft.name, nodeIdPrefix = draft.name } = draft;
  const name = sliceCount === 1 ? nodeId : `${nodeIdPrefix}-0`;
  return draft.project && draft.name
    ? fullNames({ project: draft.project, zones: zonesOf(draft), name }, "nodes")
    : [];
}

async function sliceNameProblems(draft: Draft<RequestSpec>, step: Step): Promise<Problem[]> {
  if (step.recorded.name !== undefined) return [];
  const found = await Promise.all(
    firstSliceNames(draft).map((name) =>
      nodes(step)
        .getListed(name)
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

function whyEnded(request: Request | undefined): CloudError {
  const again = "The next `pulumi up` asks again.";
  const failure = request?.state?.failedData?.error;
  if (failure) {
    const { errorClass, message } = explainStatus(failure, true);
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

async function wait(
  live: LiveRequest,
  { waitUntil }: RequestSpec,
  step: Step,
): Promise<LiveRequest> {
  const queuedIsEnough = waitUntil === "SUBMITTED" || step.run.restoring;
  // SUSPENDING ends as SUSPENDED or as FAILED, and only the latter gives a cause.
  const isOver = (state: string): boolean =>
    state !== "SUSPENDING" &&
    (state === "ACTIVE" || isDeadRequest(state) || (queuedIsEnough && state !== "CREATING"));
  if (isOver(stateOfRequest(live.request))) {
    if (isDeadRequest(stateOfRequest(live.request))) throw whyEnded(live.request);
    return live;
  }
  const request = await watch(step, requests(step), live.request, (now) => {
    if (now) step.saw({ request: now, nodes: [] });
    return !now || isOver(stateOfRequest(now))
      ? { done: now }
      : { waiting: stateOfRequest(now), advice: HOW_TO_STOP };
  });
  if (!request || isDeadRequest(stateOfRequest(request))) throw whyEnded(request);
  return withFreshNodes(request, step);
}

async function deleteRequest({ request }: LiveRequest, step: Step): Promise<void> {
  const store = requests(step);
  const same = (now: Request | undefined): Request | undefined =>
    now?.createTime === request.createTime ? now : undefined;
  const mustWait = (now: Request | undefined): boolean =>
    UNDELETABLE.includes(stateOfRequest(same(now)));
  const deletable = mustWait(request)
    ? await watch(step, store, request, (now) =>
        mustWait(now) ? { waiting: stateOfRequest(now) } : { done: same(now) },
      )
    : request;
  if (deletable) {
    const left = await follow(step, store, request, {
      operation: await store.api.start("DELETE", request.name, { query: { force: "true" } }),
      assess: (now) => (!same(now) ? "finished" : mustWait(now) ? "pending" : "ask"),
      describe: stateOfRequest,
    });
    if (same(left))
      throw new CloudError("busy", `it is still ${stateOfRequest(left)} after a delete.`);
  }
  const leftBehind = await readSlices(request, (name) => nodes(step).get(name));
  await Promise.all(leftBehind.map((node) => deleteNode(nodes(step), node, step)));
}

export const queuedResourceKind = defineKind<RequestSpec, LiveRequest>({
  type: "tpu:QueuedResource",
  noun: "queued resource",
  fields: requestFields,
  outputs: REQUEST_STATUS,
  timeouts: { create: 24 * HOUR, update: 24 * HOUR, delete: 3 * HOUR },
  ...located<RequestSpec>(),
  validate: async (draft, step) => [
    ...locationProblems(draft),
    ...(draft.node ? nodeProblems(draft.node, "node.") : []),
    ...placementDoubts(draft.node ?? {}, zonesOf(draft), "node."),
    ...requestProblems(draft, step),
    ...(await catalogueProblems(draft, "v2", step)),
    ...(await sliceNameProblems(draft, step)),
  ],
  guard: tpuGuard,
  inspection: {
    configKey: "queuedResources",
    inventory: requestInventory,
    exporter: requestExporter,
    capacity: tpuCapacity,
    machines: ({ slices }) => slices as Slice[],
    restorable: true,
    holdsQuotaWhenDead: true,
  },
  naming: {
    ...zonalNaming(requests, (request): LiveRequest => ({ request, nodes: [] }), marksOfRequest),
    targets: (spec) => [...fullNames(spec, "queuedResources"), ...firstSliceNames(spec)],
  },
  async get(id, step) {
    const request = await requests(step).get(id);
    return request && withFreshNodes(request, step);
  },
  async getCached(id, step) {
    const request = await requests(step).getCached(id);
    return request && withListedNodes(request, step);
  },
  identify(live, context) {
    const marks = marksOfRequest(live, context.owner);
    const markable = markableSlices(live).length > 0;
    return { id: live.request.name, uid: live.request.createTime, ...marks, markable };
  },
  observe: (live, step) => observeRequest(live, step.declared, needsAlpha(step)),
  health: requestHealth,
  replacementProblem: (_live, spec, step) => replacementRefusal(spec, step),
  async create(spec, step) {
    const [name = ""] = fullNames(spec, "queuedResources");
    const request = await follow(
      step,
      requests(step),
      { name },
      {
        operation: await submit(requests(step), name, requestBody(spec, step.context), step),
        creating: true,
        assess: (now) =>
          !now ? "ask" : stateOfRequest(now) === "CREATING" ? "pending" : "finished",
        describe: stateOfRequest,
      },
    );
    if (!request) throw whyEnded(request);
    return withFreshNodes(request, step);
  },
  wait,
  async update(live, spec, changes, step) {
    const nodeChanges = changes
      .filter(({ path }) => path.startsWith("node."))
      .map((change) => ({ ...change, path: change.path.slice("node.".length) }));
    if (stateOfRequest(live.request) !== "ACTIVE") {
      if (nodeChanges.length > 0)
        step.inform(
          "The request keeps its place. Its nodes get the change on the first `pulumi up` after they arrive.",
        );
      return live;
    }
    const patch = async (node: LiveNode): Promise<LiveNode> =>
      patchNode(
        nodes(step),
        await waitForNode(nodes(step), node, step),
        spec.node,
        nodeChanges,
        step,
      );
    return { ...live, nodes: await allSettled(live.nodes.map(patch)) };
  },
  async mark(live, owner, step) {
    const mark = async (node: LiveNode): Promise<LiveNode> =>
      markableSlices(live).includes(node) ? markNode(nodes(step), node, owner, step) : node;
    return { ...live, nodes: await allSettled(live.nodes.map(mark)) };
  },
  delete: deleteRequest,
});
