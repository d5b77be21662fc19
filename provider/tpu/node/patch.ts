import { isDeepStrictEqual } from "node:util";
import { type Labels, marked, marksIn } from "../../google/labels";
import { needsMarking } from "../../lifecycle/ownership";
import type { Step } from "../../run/step";
import type { Change } from "../../schema/compare";
import { object } from "../../schema/fields";
import { valuesToWrite, withPath } from "../../schema/updatable";
import type { Store } from "../api";
import { nodeFields, type NodeSpec } from "./fields";
import { changeNode } from "./lifecycle";
import type { LiveNode } from "./read";

const snakeCase = (path: string): string =>
  path.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);

/** One PATCH whose mask names exactly the `changes` that this node lacks. Their paths start at the node. */
export async function patchNode(
  store: Store<LiveNode>,
  node: LiveNode,
  spec: NodeSpec,
  changes: Change[],
  step: Step,
): Promise<LiveNode> {
  const writes = valuesToWrite(object(nodeFields), spec, node, changes);
  const relabelled = changes.some(({ path }) => path === "labels");
  if (relabelled || needsMarking({ ...marksIn(node.labels), markable: true }, step.context)) {
    const labels = marked((writes.get("labels") ?? node.labels) as Labels, step.context);
    if (isDeepStrictEqual(labels, node.labels)) writes.delete("labels");
    else writes.set("labels", labels);
  }
  if (writes.size === 0) return node;
  const operation = await store.api.start("PATCH", node.name, {
    query: { updateMask: [...writes.keys()].map(snakeCase).join(",") },
    body: [...writes].reduce((body, [path, value]) => withPath(body, path, value), {}),
  });
  return changeNode(store, node, operation, step);
}
