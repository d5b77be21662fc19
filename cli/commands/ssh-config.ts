/** `ssh-config`: an OpenSSH host entry for every worker of every slice. */
import { isIP } from "node:net";
import {
  inspectionOf,
  type Machines,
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

/** Nothing else may reach ssh's config, where a line break starts a directive and `*` is a pattern. */
const hostWord = (text: string): string =>
  text
    .toLowerCase()
    .replace(/[^a-z0-9._-]+/g, "-")
    .replace(/^[-.]+/, "") || "tpu";

const isAddress = (text = ""): boolean => isIP(text) !== 0 && !text.includes("%");

function workersOf(observation: Observation, external: boolean, taken: Set<string>): Worker[] {
  const { name: resource, outputs } = observation;
  const slices = inspectionOf(observation.kind).machines?.(outputs) ?? [];
  const stem = claimName(hostWord(resource), taken);
  const made = Date.parse(String(outputs.createTime)) || 0;
  return slices.flatMap(({ name: node, state, hosts }, slice) =>
    (state === "READY" ? hosts : []).map((host) => {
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
  const slices = tracked.filter(({ kind }) => inspectionOf(kind).machines);
  const observations = await survey(slices.sort((a, b) => byText(a.name, b.name)));
  const taken = new Set<string>();
  const workers = observations.flatMap((observation) => {
    const { name, condition, state, error } = observation;
    const all = condition === "present" ? workersOf(observation, !!options.external, taken) : [];
    const reachable = all.filter(({ address }) => isAddress(address));
    if (all.length === 0)
      terminal.err(printable(`Left out ${name}: ${error ?? `it is ${state}.`}`));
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
