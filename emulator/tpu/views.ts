/**
 * How a stored node or queued resource reads through each API version.
 * Inferred: that the versions share one namespace and each shows what the others made.
 */
import type { Version } from "../google/records";
import { omit } from "../json";
import type { QueuedResource, TpuNode } from "./records";
import { ALPHA_ONLY, type NodeFields } from "./schemas";

/** A node as an API returns it: v1 gives the service account as a bare address. */
export type NodeView = Omit<TpuNode, "serviceAccount"> & {
  serviceAccount?: TpuNode["serviceAccount"] | string;
};

function stable<T extends object | undefined>(value: T, part: keyof typeof ALPHA_ONLY): T {
  return value && omit(value, Object.keys(ALPHA_ONLY[part]));
}

function stableNode<T extends NodeFields>(node: T): T {
  return {
    ...stable(node, "node"),
    bootDiskConfig: stable(node.bootDiskConfig, "bootDisk"),
    dataDisks: node.dataDisks?.map((disk) => stable(disk, "disk")),
    schedulingConfig: stable(node.schedulingConfig, "scheduling"),
  };
}

function v1View(node: TpuNode): NodeView {
  const { name, state, apiVersion, createTime, acceleratorType, cidrBlock, description } = node;
  const { labels, health, healthDescription, symptoms, useServiceNetworking } = node;
  const { preemptible, reserved } = node.schedulingConfig ?? {};
  return {
    ...{ name, state, apiVersion, createTime, acceleratorType, cidrBlock, description },
    ...{ labels, health, healthDescription, symptoms, useServiceNetworking },
    network: node.network ?? node.networkConfig?.network,
    networkEndpoints: node.networkEndpoints?.map(({ ipAddress, port }) => ({ ipAddress, port })),
    schedulingConfig: { preemptible, reserved },
    serviceAccount: node.serviceAccount?.email,
    tensorflowVersion: node.tensorflowVersion ?? node.runtimeVersion,
  };
}

export function viewNode(stored: TpuNode, version: Version): NodeView {
  const made = stored.state === "CREATING" ? omit(stored, ["networkEndpoints"]) : stored;
  // Only v2 defines the constant V2, so the other versions cannot say that it made a node.
  const node = version !== "v2" && made.apiVersion === "V2" ? omit(made, ["apiVersion"]) : made;
  if (version === "v1") return v1View(node);
  const { network, tensorflowVersion, useServiceNetworking, ...vm } = node;
  vm.runtimeVersion ??= tensorflowVersion;
  if (network) vm.networkConfig = { network };
  return version === "v2" ? stableNode(vm) : vm;
}

export function viewQueued(request: QueuedResource, version: Version): QueuedResource {
  const nodeSpec = request.tpu?.nodeSpec?.map(({ multiNodeParams, multisliceParams, ...spec }) => {
    const slices = multiNodeParams ?? multisliceParams;
    if (version !== "v2") return { ...spec, multiNodeParams: slices };
    const node = spec.node && stableNode(spec.node);
    return { ...spec, node, multisliceParams: slices && omit(slices, ["workloadType"]) };
  });
  const view = { ...request, tpu: { nodeSpec } };
  if (version !== "v2") return view;
  return { ...stable(view, "request"), guaranteed: stable(view.guaranteed, "guaranteed") };
}
