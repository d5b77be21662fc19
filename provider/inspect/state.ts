/** Finds this package's providers and resources in a stack's state. */
import { isValues, type Values } from "../schema/fields";
import type { Kind } from "../lifecycle/kind";
import { logicalNameOf, split, type StateRecord } from "../lifecycle/stored-state";
import { type Pace, Run, SECOND } from "../run/run";
import { parseSettings, type Settings, SETTINGS_KEY } from "../run/settings";
import { stepFor } from "../lifecycle/update";
import type { Step } from "../run/step";
import { acceleratorRequestKind } from "../cyborg/accelerator-request";
import { deviceProfileKind } from "../cyborg/device-profile";
import type { GuardedPlace } from "../google/guard";
import { nodeKind } from "../tpu/legacy-node";
import { queuedResourceKind } from "../tpu/queued-resource/kind";
import { vmKind } from "../tpu/vm";
import { customJobKind } from "../vertex/custom-job";
import type { StoredResource } from "../../cli/stack/stack";

export const TPU_KINDS = [nodeKind, vmKind, queuedResourceKind];
const KINDS = [...TPU_KINDS, customJobKind, deviceProfileKind, acceleratorRequestKind];

/** How Pulumi marks a secret, in state and on the wire. */
export const SECRET_MARK = {
  "4dabf18193072939515e22adb298388d": "1b47061264138c4ac30d75fd1eb44270",
};

/** Someone is waiting for these reads, and a list is reused only within one look. */
const READING_PACE: Partial<Pace> = { poll: 15, retry: 50, request: 15 * SECOND };

/** One `Provider` of the stack. */
export interface Account {
  /** Its random id, from which the stack's mark comes. */
  id: string;
  run: Run;
  /** The projects, and for jobs the regions, in which it has made anything. */
  places: GuardedPlace[];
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
}

export interface State {
  accounts: Account[];
  tracked: Tracked[];
}

export function kindOf(type: string): Kind | undefined {
  return KINDS.find((kind) => type === `pulumi-nodejs:dynamic/${kind.type}`);
}

/** A copy of an exported value, with each secret's content passed through `wrap`. */
export function mapSecrets(value: unknown, wrap: (content: unknown) => unknown): unknown {
  if (Array.isArray(value)) return value.map((item) => mapSecrets(item, wrap));
  if (!isValues(value)) return value;
  if (Object.entries(SECRET_MARK).every(([key, mark]) => value[key] === mark)) {
    return wrap(mapSecrets(JSON.parse(String(value.plaintext)), wrap));
  }
  return Object.fromEntries(
    Object.entries(value).map(([key, inner]) => [key, mapSecrets(inner, wrap)]),
  );
}

const revealed = (values: Values = {}): Values => mapSecrets(values, (plain) => plain) as Values;

export function readingRun(settings: Settings): Run {
  return new Run(settings, { pace: READING_PACE });
}

export function readingStep(kind: Kind, run: Run, context: StateRecord, recorded: Values): Step {
  return stepFor(kind, run, { action: "read", context, declared: recorded, recorded });
}

export function readState(resources: StoredResource[]): State {
  const accounts = new Map<string, Account>();
  const tracked: Tracked[] = [];
  for (const stored of resources) {
    const { urn, id = "", type } = stored;
    if (type === "pulumi:providers:pulumi-nodejs" && stored.inputs?.[SETTINGS_KEY]) {
      const settings = parseSettings(JSON.parse(String(revealed(stored.inputs)[SETTINGS_KEY])));
      accounts.set(`${urn}::${id}`, { id, run: readingRun(settings), places: [] });
    }
    const account = accounts.get(stored.provider ?? "");
    if (!account || stored.delete) continue;
    const { values: recorded, context } = split<StateRecord>(revealed(stored.outputs));
    if (type.endsWith(":Guard"))
      account.places.push(...((recorded.places ?? []) as GuardedPlace[]));
    const kind = kindOf(type);
    if (kind) tracked.push({ name: logicalNameOf(urn), id, kind, account, recorded, context, stored });
  }
  return { accounts: [...accounts.values()], tracked };
}
