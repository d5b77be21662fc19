/** `ssh-config`: an OpenSSH host entry for every worker of every slice. */
import { isIP } from "node:net";
import {
  describeState,
  inspectionOf,
  isDeclared,
  isPool,
  type Machines,
  machinesOf,
  type Observation,
  readState,
  survey,
} from "../../provider/inspect";
import { byText, claimName, printable, renderJson } from "../output/text";
import { exitCode, type Stack, type Terminal } from "../stack/stack";

export interface SshOptions {
  external?: boolean;
  json?: boolean;
  user?: string;
  identityFile?: string;
  proxyJump?: string;
}

type Host = Machines["hosts"][number];

interface Worker extends Host {
  host: string;
  /** The resource's logical name. */
  resource: string;
  /** The node's short name. */
  node: string;
  zone: string;
  slice: number;
  address: string;
  /** Changes with each replacement, whose new host keys would otherwise look like an attack. */
  hostKeyAlias: string;
}

/** The states in which a node, an instance and a group can be logged in to. */
const UP = ["READY", "RUNNING", "ACTIVE"];

/** Nothing else may reach ssh's config, where a line break starts a directive and `*` is a pattern. */
const hostWord = (text: string): string =>
  text
    .toLowerCase()
    .replace(/[^a-z0-9._-]+/g, "-")
    .replace(/^[-.]+/, "") || "tpu";

const isAddress = (text = ""): boolean => isIP(text) !== 0 && !text.includes("%");

function workersOf(observation: Observation, external: boolean, taken: Set<string>): Worker[] {
  const { name: resource, outputs } = observation;
  const slices = machinesOf(observation);
  const stem = claimName(hostWord(resource), taken);
  const made = Date.parse(String(outputs.createTime)) || 0;
  return slices.flatMap(({ name: node, state, hosts }, slice) =>
    (UP.includes(state ?? "") ? hosts : []).map((host) => {
      const alias = claimName(
        `${stem}${slices.length > 1 ? `-s${slice}` : ""}-w${host.worker}`,
        taken,
      );
      return {
        host: alias,
        resource,
        node,
        zone: String(outputs.zone),
        slice,
        ...host,
        address: (external ? host.externalIp : host.internalIp) ?? "",
        hostKeyAlias: `${alias}.${made}`,
      };
    }),
  );
}

function notesOn(observation: Observation, workers: Worker[]): string[] {
  const { name, state, health, error } = observation;
  if (workers.length === 0)
    return [`Left out ${name}: ${error ?? `it is ${describeState({ state }, health)}.`}`];
  return machinesOf(observation).flatMap(({ name: node, state, standing, reason, caveat }) => {
    const listed = workers.some((worker) => worker.node === node);
    if (!listed) return `Left out the slice ${node} of ${name}: it is ${state ?? "not listed"}.`;
    return [
      ...(standing === "UNWELL" ? [`${node} of ${name} is unwell: ${reason ?? state}`] : []),
      ...(caveat ? [`${name}: ${caveat}`] : []),
    ];
  });
}

function optionLines({ user, identityFile, proxyJump }: SshOptions): string[] {
  const given = Object.entries({ User: user, IdentityFile: identityFile, ProxyJump: proxyJump });
  return given.flatMap(([keyword, value]) => {
    if (value === undefined) return [];
    const spaced = /\s/.test(value);
    if (
      !value ||
      /["']/.test(value) ||
      printable(value) !== value ||
      (spaced && keyword !== "IdentityFile")
    ) {
      throw new Error(
        `ssh cannot take ${JSON.stringify(value)} as ${keyword}. Give one plain word.`,
      );
    }
    return `${keyword} ${spaced ? `"${value}"` : value}`;
  });
}

export async function sshConfig(
  stack: Stack,
  options: SshOptions,
  terminal: Terminal,
): Promise<number> {
  const shared = optionLines(options);
  const { tracked } = readState(await stack.resources());
  const slices = tracked.filter((one) => isPool(one) || inspectionOf(one.kind).machines);
  for (const { name, kind } of tracked.filter((one) => !slices.includes(one))) {
    if (inspectionOf(kind).restorable)
      terminal.err(printable(`Left out ${name}: a ${kind.noun} has no VM to log in to.`));
  }
  const observations = (await survey(slices))
    .filter(isDeclared)
    .sort((a, b) => byText(a.name, b.name));
  const taken = new Set<string>();
  const workers = observations.flatMap((observation) => {
    const { name, condition } = observation;
    const all = condition === "present" ? workersOf(observation, !!options.external, taken) : [];
    const reachable = all.filter(({ address }) => isAddress(address));
    for (const note of notesOn(observation, all)) terminal.err(printable(note));
    if (reachable.length < all.length) {
      const lack = options.external ? "external address. Try without --external" : "valid address";
      terminal.err(printable(`Left out workers of ${name}, which have no ${lack}.`));
    }
    return reachable;
  });
  const entries = workers.map(({ host, address, hostKeyAlias }) =>
    [`Host ${host}`, `HostName ${address}`, `HostKeyAlias ${hostKeyAlias}`, ...shared].join("\n  "),
  );
  if (options.json) terminal.out(renderJson(workers));
  else if (entries.length > 0) terminal.out(entries.join("\n\n"));
  else terminal.err("The stack has no running workers.");
  return exitCode({ incomplete: observations.some(({ error }) => error) });
}
