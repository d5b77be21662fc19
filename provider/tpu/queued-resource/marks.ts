/** Whose a queued resource is. */
import { marksIn } from "../../google/labels";
import type { Identity } from "../../lifecycle/ownership";
import { isDeadNode } from "../health";
import type { LiveNode } from "../node/read";
import { type LiveRequest, requestedNode } from "./read";

/** The slices whose labels can be written. */
export function markableSlices({ nodes }: LiveRequest): LiveNode[] {
  return nodes.filter(({ state }) => state !== "CREATING" && !isDeadNode(state));
}

/**
 * A request's own labels never change, so whoever has marked its nodes since is its owner. A node
 * that Google swaps in gets the first labels again, so those count only where no node has others.
 * Of several owners, one that is not `ours` is given.
 */
export function marksOfRequest(
  { request, nodes }: LiveRequest,
  ours?: string,
): Pick<Identity, "owner" | "stack"> {
  const first = marksIn(requestedNode(request).node?.labels);
  if (nodes.length === 0) return first;
  const marks = nodes.map((node) => marksIn(node.labels));
  const later = marks.filter(({ owner }) => owner !== first.owner);
  const { owner } =
    later.find((one) => one.owner && one.owner !== ours) ??
    later.find((one) => one.owner) ??
    later[0] ??
    first;
  return { owner, stack: marks.find((one) => one.owner === owner && one.stack)?.stack };
}
