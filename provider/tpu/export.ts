/** What `adopt` must change in a TPU as the service reports it, so that it could be made again. */
import { lastSegment } from "../google/standard/names";
import type { ExportDraft, Exporter } from "../lifecycle/inspection";
import { type Values, valuesOf } from "../schema/fields";
import { hardwareOf } from "./hardware";
import { powerProblems } from "./node/lifecycle";
import type { LiveNode } from "./node/read";
import {
  type LiveRequest,
  requestedNode,
  sliceParams,
  stateOfRequest,
} from "./queued-resource/read";

/** The service reports more of a node than it accepts for a new one. */
function tidyNode(node: Values): void {
  // Large v4 and v5p slices come in several topologies for one type.
  const topology = String(valuesOf(node.acceleratorConfig).topology);
  const shaped = topology.split("x").length > 2 && !hardwareOf(node)?.singleHost;
  delete node[shaped || !node.acceleratorType ? "acceleratorType" : "acceleratorConfig"];
  if (!String(node.cidrBlock).endsWith("/29") || node.useServiceNetworking) delete node.cidrBlock;
  if (node.networkConfigs) delete node.networkConfig;
  const network = valuesOf(node.networkConfig);
  if (!network.network && lastSegment(String(network.subnetwork)) === "default")
    delete network.subnetwork;
  if (powerProblems(node).length > 0) delete node.desiredState;
}

function tidyRequest(args: Values, { request }: LiveRequest, warnings: string[]): void {
  for (const key of ["nodeId", "nodeIdPrefix"]) if (args[key] === args.name) delete args[key];
  if (args.provisioningModel === "STANDARD" || (args.provisioningModel === "SPOT" && args.spot)) {
    delete args.provisioningModel;
  }
  if (valuesOf(valuesOf(args.node).schedulingConfig).spot && !args.spot) {
    delete valuesOf(args.node).schedulingConfig;
  }
  const { validUntilDuration, validAfterDuration, ...dated } = valuesOf(request.queueingPolicy);
  args.queueingPolicy = { validUntilDuration, validAfterDuration };
  if (Object.keys(dated).length > 0) {
    warnings.push(
      "its queueingPolicy names fixed times, which would fail a later replacement, so it is left out",
    );
  }
}

function withhold(node: Values, withMetadata: boolean, warnings: string[]): void {
  const keys = Object.keys(valuesOf(node.metadata));
  if (!withMetadata && keys.length > 0) {
    delete node.metadata;
    warnings.push(
      `its metadata (${keys.join(", ")}) may be secret, so it is left out. It stays as it is, but a replacement would lack it. --metadata prints it`,
    );
  }
  for (const map of ["labels", "metadata"]) {
    if (Object.keys(valuesOf(node[map])).join() !== "secure") continue;
    delete node[map];
    warnings.push(
      `Pulumi would read ${map} whose only key is "secure" as a secret, so it is left out`,
    );
  }
}

function adjustNode(node: Values, { withMetadata, warnings }: ExportDraft): void {
  tidyNode(node);
  withhold(node, withMetadata, warnings);
}

export const nodeExporter: Exporter<LiveNode> = {
  adjust: (draft) => void adjustNode(draft.args, draft),
};

export const requestExporter: Exporter<LiveRequest> = {
  // A request shows its v2alpha1 fields, and its nodes' later edits, only to a declaration with them.
  presume({ request, nodes }) {
    const { workloadType } = sliceParams(requestedNode(request)) ?? {};
    return { ...request, workloadType, node: nodes[0] };
  },
  adjust(draft, live) {
    adjustNode(valuesOf(draft.args.node), draft);
    tidyRequest(draft.args, live, draft.warnings);
    const mixed = (live.request.tpu?.nodeSpec?.length ?? 1) > 1;
    return mixed ? "it has several node specs, and a QueuedResource has one." : undefined;
  },
  extras: ({ request }) => (stateOfRequest(request) === "ACTIVE" ? {} : { waitUntil: "SUBMITTED" }),
};
