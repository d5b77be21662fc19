/** The provider's own record, kept beside a resource's inputs and outputs. */
import { CloudError } from "../run/errors";
import type { Values } from "../schema/fields";

/** The version of what we write into state. Raise it, with a migration, when that changes shape. */
export const STATE_FORMAT = 1;

export const META = "__meta";

export type Action = "create" | "update" | "delete";

export type Path = (string | number)[];

/** What the program tells the provider, since the engine passes on no options and no URN. */
export interface HostContext {
  format: number;
  urn: string;
  /** The stack's organization, on backends that have them. */
  organization?: string;
  /** The provider resource's random id, which is the stack's identity. */
  stack: string;
  /** From `customTimeouts`, in milliseconds. */
  timeouts?: Partial<Record<Action, number>>;
  /** From `retainOnDelete`. */
  retain?: boolean;
  /** Where the arguments are secret. The provider itself sees only plain values. */
  secrets?: Path[];
  /** From `keep`: the `uid` of an object that it found lost. That one is replaced, without queueing. */
  restores?: string;
}

export interface StepContext extends HostContext {
  /** The owner token. It is pinned at create, so that an alias changes nothing in the cloud. */
  owner: string;
  /** `check` saw these inputs with unknowns in them. The engine also diffs unchecked ones. */
  previewed?: boolean;
}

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

export interface StateRecord extends StepContext {
  endpoint: string;
  /** Absent if the service accepted the create but the object was never read. */
  seen?: Omit<Identity, "id">;
  managed: string[];
  rewritten?: string[];
  /** Paths that are no longer secret inputs but may still hold the secret. They stay blank. */
  withheld?: Path[];
  /** A create or an update did not get to its end. */
  unfinished?: boolean;
  /** An update found the object gone. */
  lost?: boolean;
}

/** Parts a resource's inputs or outputs into the user's values and our record. */
export function split<M extends HostContext>(properties: Values): { values: Values; context: M } {
  const { [META]: context, __provider, ...values } = properties;
  const format = (context as M | undefined)?.format ?? STATE_FORMAT;
  if (format > STATE_FORMAT) {
    throw new CloudError(
      "invalid",
      `This resource's state has format ${format}, written by a newer pulumi-accelerators; this release reads up to format ${STATE_FORMAT}. Upgrade the package.`,
    );
  }
  return { values, context: context as M };
}

export function contextOf(context: StepContext): StepContext {
  const { format, urn, organization, stack, timeouts, retain, secrets, owner } = context;
  return { format, urn, organization, stack, timeouts, retain, secrets, owner };
}

/** A URN without its stack and project, which a rename would change. */
export function keyOf(urn: string): string {
  return urn.split("::").slice(2).join("::");
}

export function logicalNameOf(urn: string): string {
  return urn.split("::").slice(3).join("::");
}

export function valueAt(values: unknown, path: Path): unknown {
  return path.reduce((inner, key) => (inner as Values | undefined)?.[key], values);
}
