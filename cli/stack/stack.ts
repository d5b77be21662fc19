/** What the commands need of a Pulumi stack, and of the terminal. */
import type { StoredResource, Values } from "../../provider/inspect";

export interface Loss {
  urn: string;
  /** The lost object's own id, so that a successor is never taken for it. */
  uid: string;
}

/** A resource that the program declares and state lacks. */
export interface Uncreated {
  urn: string;
  type: string;
  inputs: Values;
}

export interface Stack {
  /** As text, by full key. */
  config(): Promise<Record<string, string>>;
  resources(): Promise<StoredResource[]>;
  /** Previews the program. */
  uncreated(): Promise<Uncreated[]>;
  /** Whether the latest `pulumi up` that was not `keep`'s failed. */
  lastUpFailed(): Promise<boolean>;
  /** Replaces these resources as state records them. Returns the error of each that failed, by URN. */
  restore(losses: Loss[]): Promise<Map<string, string>>;
}

/** Someone else is updating the stack. */
export class StackLocked extends Error {}

/** Data goes to `out` and messages to `err`, a line or a block at a time. */
export interface Terminal {
  out(text: string): void;
  err(text: string): void;
  /** Whether `out` may be coloured and redrawn. */
  colour?: boolean;
  interactive?: boolean;
}

export const EXIT = {
  ok: 0,
  error: 1,
  /** Something has leaked or is lost. */
  findings: 2,
  /** Part of the answer could not be read. */
  incomplete: 3,
} as const;

export function exitCode(found: { findings?: boolean; incomplete?: boolean }): number {
  return found.findings ? EXIT.findings : found.incomplete ? EXIT.incomplete : EXIT.ok;
}
