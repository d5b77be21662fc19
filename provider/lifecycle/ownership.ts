import { createHash } from "node:crypto";
import { keyOf, type StepContext } from "../run/context";

/** Which object this is and whose mark it bears. */
export interface Identity {
  /** The Pulumi id. */
  id: string;
  /** Tells it from a later object of the same name: the server's id, or the create time. */
  uid?: string;
  owner?: string;
  stack?: string;
  /** Whether the kind's `update` can rewrite the marks. */
  markable?: boolean;
}

/** 32 hexadecimal digits, which suit a label and a UUID alike. */
export function digest(...parts: string[]): string {
  return createHash("sha256").update(JSON.stringify(parts)).digest("hex").slice(0, 32);
}

export function ownerToken(stack: string, urn: string): string {
  return digest(stack, keyOf(urn));
}

/** What marks an object as this stack's. A retained object is meant to outlive it, and has none. */
export function stackMark({
  stack,
  retain,
}: Pick<StepContext, "stack" | "retain">): string | undefined {
  return retain ? undefined : digest(stack);
}

/** Whether an object with our owner token was made, or last marked, to outlive its resource. */
export function wasRetained(found: Pick<Identity, "stack">): boolean {
  return "stack" in found && found.stack === undefined;
}

/** A strict RFC 1035 name, with room left for a slice's number. */
export function defaultName(logicalName: string, owner: string): string {
  const words = logicalName.toLowerCase().replace(/[^a-z0-9]+/g, "-");
  const stem = (/^[a-z]/.test(words) ? words : `a-${words}`).slice(0, 48);
  return `${stem}-${owner.slice(0, 8)}`.replace(/-+/g, "-");
}

/** Whether `found` is the very object that state recorded, and nobody has taken it over since. */
export function isRecordedObject(
  found: Identity,
  { seen, owner }: { seen?: Omit<Identity, "id">; owner: string },
): boolean {
  if (!seen) return found.owner === owner;
  return found.uid === seen.uid && [undefined, owner, seen.owner].includes(found.owner);
}

/** An object without marks is left so, which lets adoption change nothing. */
export function needsMarking(
  found: Omit<Identity, "id"> | undefined,
  context: StepContext,
): boolean {
  if (!found?.markable || found.owner === undefined) return false;
  return found.owner !== context.owner || found.stack !== stackMark(context);
}
