/** The workers that can be logged in to, and their names. */
import { isIP } from "node:net";
import { describeState, type Machines, machinesOf, type Observation } from "../../provider/inspect";
import { claimName } from "../output/text";

type Host = Machines["hosts"][number];

export interface Worker extends Host {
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

export const isAddress = (text = ""): boolean => isIP(text) !== 0 && !text.includes("%");

export function workersOf(
  observation: Observation,
  external: boolean,
  taken: Set<string>,
): Worker[] {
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

export function notesOn(observation: Observation, workers: Worker[]): string[] {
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
