/** The arguments that declare an existing object as it is, and would make it again if it were lost. */
import { compare, equivalent, partsOf } from "../schema/compare";
import { type Field, isValues, type Values, valuesOf } from "../schema/fields";
import type { Kind } from "../lifecycle/kind";
import type { StateRecord } from "../lifecycle/stored-state";
import { describeProblems, parse } from "../schema/parse";
import { plain, toOutputs } from "../schema/outputs";
import type { Run } from "../run/run";
import { lastSegment } from "../google/standard/names";
import { hardwareOf } from "../tpu/hardware";
import { powerProblems } from "../tpu/node/lifecycle";
import { queuedResourceKind } from "../tpu/queued-resource/kind";
import { type LiveRequest, requestedNode, sliceParams } from "../tpu/queued-resource/read";
import { readingStep, TPU_KINDS } from "./state";

export interface Declaration {
  args: Values;
  /** What a replacement would lack. */
  warnings: string[];
  /** Why applying it would not leave the object as it is. */
  obstacle?: string;
}

/** Leaves out whatever says no more than its absence would. */
function essentials(field: Field, value: unknown): unknown {
  const parts = partsOf(field);
  if (!parts) {
    const implied =
      field.traits.whenOmitted === "keep" ? !value : equivalent(field, undefined, value, {});
    return implied ? undefined : value;
  }
  const entries = parts
    .map(([key, part]) => [key, essentials(part, valuesOf(value)[key])])
    .filter(([, inner]) => inner !== undefined);
  return entries.length > 0 ? Object.fromEntries(entries) : undefined;
}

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

/** A request shows its v2alpha1 fields, and its nodes' later edits, only to a declaration with them. */
function presumed({ request, nodes }: LiveRequest): Values {
  const { workloadType } = sliceParams(requestedNode(request)) ?? {};
  return { ...request, workloadType, node: nodes[0] };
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

function obstacleTo(kind: Kind, args: Values, observed: Values): string | undefined {
  const { values: spec, problems } = parse(kind.fields, args);
  if (problems.length > 0) return describeProblems(problems);
  const changes = compare(
    kind.fields,
    spec,
    toOutputs(kind.fields, observed, { remembered: spec }),
    [],
  );
  const paths = changes.map(({ path }) => path).join(", ");
  return paths ? `no declaration matches it in ${paths}.` : undefined;
}

export function declare(kind: Kind, live: unknown, run: Run, withMetadata: boolean): Declaration {
  const observe = (declared: Values): Values =>
    kind.observe(live, readingStep(kind, run, {} as StateRecord, declared));
  const request = kind === queuedResourceKind ? (live as LiveRequest) : undefined;
  const outputs = toOutputs(kind.fields, observe(request ? presumed(request) : {}), {
    remembered: {},
    ownsAll: true,
  });
  const draft = valuesOf(essentials(kind.fields, outputs));
  const warnings: string[] = [];
  if (TPU_KINDS.includes(kind)) {
    const node = isValues(draft.node) ? draft.node : draft;
    tidyNode(node);
    withhold(node, withMetadata, warnings);
  }
  if (request) tidyRequest(draft, request, warnings);
  const waiting = request && outputs.state !== "ACTIVE";
  const args = plain({
    ...valuesOf(essentials(kind.fields, plain({ ...draft, adopt: true }))),
    waitUntil: waiting ? "SUBMITTED" : undefined,
  });
  const mixed = (request?.request.tpu?.nodeSpec?.length ?? 1) > 1;
  const obstacle = mixed
    ? "it has several node specs, and a QueuedResource has one."
    : obstacleTo(kind, args, observe(args));
  return { args, warnings, obstacle };
}
