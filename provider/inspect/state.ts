/** Finds this package's providers and resources in a stack's state. */
import { KINDS } from "../kinds";
import type { Inspection, Scope } from "../lifecycle/inspection";
import type { Kind } from "../lifecycle/kind";
import { stackMark } from "../lifecycle/ownership";
import { split, type StateRecord } from "../lifecycle/stored-state";
import { logicalNameOf } from "../run/context";
import { type Pace, Run, SECOND } from "../run/run";
import { parseSettings, type Settings, SETTINGS_KEY } from "../run/settings";
import type { Values } from "../schema/fields";
import { revealed, type StoredResource } from "./exported";

/** Someone is waiting for these reads, and a list is reused only within one look. */
const READING_PACE: Partial<Pace> = { poll: 15, retry: 50, request: 15 * SECOND };

/** One `Provider` of the stack. */
export interface Account {
  /** Its random id, which is the stack's identity. */
  stack?: string;
  /** What its objects are marked with. */
  mark?: string;
  /** As resources refer to it: its URN, `::` and its id. */
  reference?: string;
  run: Run;
  /** The projects, and for jobs the regions, in which it has made anything, by the module of the guard's type. */
  guarded: Record<string, Scope[]>;
}

export interface Tracked {
  /** The logical name. */
  name: string;
  id: string;
  kind: Kind;
  account: Account;
  recorded: Values;
  context: StateRecord;
  stored: StoredResource;
  /** State does not hold it yet. */
  creating?: boolean;
}

export interface StackState {
  accounts: Account[];
  tracked: Tracked[];
}

export function inspectionOf({ inspection }: Kind): Inspection {
  return inspection || {};
}

/** The kind of a type token, if the commands show it. */
export function kindOf(type: string): Kind | undefined {
  return KINDS.find((kind) => kind.inspection && type === `pulumi-nodejs:dynamic/${kind.type}`);
}

export function readingRun(settings: Settings): Run {
  return new Run(settings, { pace: READING_PACE });
}

export function readState(resources: StoredResource[]): StackState {
  const accounts = new Map<string, Account>();
  const tracked: Tracked[] = [];
  for (const stored of resources) {
    const { urn, id = "", type } = stored;
    if (type === "pulumi:providers:pulumi-nodejs" && stored.inputs?.[SETTINGS_KEY]) {
      const settings = parseSettings(JSON.parse(String(revealed(stored.inputs)[SETTINGS_KEY])));
      accounts.set(`${urn}::${id}`, {
        reference: `${urn}::${id}`,
        stack: id,
        mark: stackMark({ stack: id }),
        run: readingRun(settings),
        guarded: {},
      });
    }
    const account = accounts.get(stored.provider ?? "");
    if (!account || stored.delete) continue;
    const { values: recorded, context } = split<StateRecord>(revealed(stored.outputs));
    const [, module] = /\/(\w+):Guard$/.exec(type) ?? [];
    if (module) (account.guarded[module] ??= []).push(...((recorded.places ?? []) as Scope[]));
    const kind = kindOf(type);
    if (kind)
      tracked.push({ name: logicalNameOf(urn), id, kind, account, recorded, context, stored });
  }
  return { accounts: [...accounts.values()], tracked };
}
