import { isDeepStrictEqual } from "node:util";
import { type Change, equivalent } from "../../schema/compare";
import type { Values } from "../../schema/fields";
import { needsMarking } from "../../lifecycle/ownership";
import type { Step } from "../../run/step";
import { type Labels, marked, marksIn } from "../../google/labels";
import type { Store } from "../api";
import { nodeFields, type NodeSpec } from "./fields";
import { changeNode, type LiveNode } from "./lifecycle";

/** A masked map is replaced whole, so what others have put there is sent back with ours. */
function merged(
  actual: Labels | undefined,
  declared: Labels | undefined,
  { removedKeys }: Change,
): Labels {
  const kept = Object.entries(actual ?? {}).filter(([key]) => !removedKeys.includes(key));
  return { ...Object.fromEntries(kept), ...declared };
}

/** One PATCH whose mask names exactly the `changes` that this node lacks. Their paths start at the node. */
export async function patchNode(
  store: Store<LiveNode>,
  node: LiveNode,
  spec: NodeSpec,
  changes: Change[],
  step: Step,
): Promise<LiveNode> {
  const change = (path: string): Change | undefined => changes.find((one) => one.path === path);
  const body: Values = {};
  const mask: string[] = [];
  const send = (path: string, fields: Values): void => {
    mask.push(path);
    Object.assign(body, fields);
  };

  const labelsChange = change("labels");
  if (labelsChange || needsMarking({ ...marksIn(node.labels), markable: true }, step.context)) {
    const labels = marked(
      labelsChange ? merged(node.labels, spec.labels, labelsChange) : node.labels,
      step.context,
    );
    if (!isDeepStrictEqual(labels, node.labels)) send("labels", { labels });
  }
  const metadataChange = change("metadata");
  if (metadataChange) {
    const metadata = merged(node.metadata, spec.metadata, metadataChange);
    if (!isDeepStrictEqual(metadata, node.metadata ?? {})) send("metadata", { metadata });
  }
  for (const [key, path] of [
    ["description", "description"],
    ["tags", "tags"],
    ["dataDisks", "data_disks"],
  ] as const) {
    if (change(key) && !equivalent(nodeFields[key], spec[key], node[key], {}))
      send(path, { [key]: spec[key] });
  }
  const enableExternalIps = spec.networkConfig?.enableExternalIps ?? false;
  if (
    change("networkConfig.enableExternalIps") &&
    enableExternalIps !== (node.networkConfig?.enableExternalIps ?? false)
  ) {
    send("network_config.enable_external_ips", { networkConfig: { enableExternalIps } });
  }

  if (mask.length === 0) return node;
  const operation = await store.api.send("PATCH", node.name, {
    query: { updateMask: mask.join(",") },
    body,
  });
  return changeNode(store, node, operation, step);
}
