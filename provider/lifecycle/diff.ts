import { isDeepStrictEqual } from "node:util";
import { type Change, compare, replacing } from "../schema/compare";
import type { Values } from "../schema/fields";
import type { Kind } from "./kind";
import { type StepContext, split, type StateRecord } from "./stored-state";
import { needsMarking } from "./ownership";
import { isUnknown } from "../schema/parse";

export interface Plan {
  /** The arguments that force a replacement, or `state` for an object that is dead or gone. */
  replaces: string[];
  /** Something has to be done in the cloud. */
  work: boolean;
  /** Only our own record changes. */
  bookkeeping: boolean;
}

/** Compares a declaration with what was last read. It calls nothing. */
export function diff(kind: Kind, olds: Values, news: Values): Plan {
  const { values: outputs, context: recorded } = split<StateRecord>(olds);
  const { values: spec, context } = split<StepContext>(news);
  const changes = compare(kind.fields, spec, outputs, recorded.managed);

  // Before it replaces a resource, the engine asks about its dependents with unchecked unknowns and
  // deletes those that say "replace". Their values rarely change, so they wait for the real ones.
  const certain = ({ unknown, replaceIfUnknown }: Change): boolean =>
    !unknown || replaceIfUnknown || context.previewed === true;
  const replaces = replacing(changes)
    .filter(certain)
    .map(({ path }) => path.split(".")[0] ?? path);
  const reportedLost = context.restores === (recorded.seen?.uid ?? "");
  if (recorded.lost || reportedLost || kind.isDead?.(outputs)) replaces.push("state");

  const remark = !isUnknown(context.stack) && needsMarking(recorded.seen, context);
  return {
    replaces: [...new Set(replaces)],
    work: changes.length > 0 || recorded.unfinished === true || remark,
    bookkeeping: (["timeouts", "secrets", "retain", "stack"] as const).some(
      (key) => !isDeepStrictEqual(context[key], recorded[key]),
    ),
  };
}
