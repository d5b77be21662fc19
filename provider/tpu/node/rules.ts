/** The rules between a node's fields. One refuses only where the service is known to. */
import { lastSegment } from "../../google/standard/names";
import type { Step } from "../../run/step";
import type { Draft } from "../../schema/fields";
import { doubtWhen, hasUnknown, type Problem, when, withoutUnknowns } from "../../schema/parse";
import { describeShape, hardwareOf, spellingsAgree } from "../hardware";
import type { NodeSpec } from "./fields";

type Node = Draft<NodeSpec>;

/** Google's list of errors names this one. It names spot with preemptible too, but Terraform's tests send that. */
export function tierProblems(tier: Node["schedulingConfig"] = {}, prefix = ""): Problem[] {
  const cheap = (["spot", "preemptible"] as const).find((name) => tier[name]);
  return when(
    tier.reserved && cheap,
    `${prefix}schedulingConfig`,
    `sets reserved and ${cheap}, which exclude each other. Keep one.`,
  );
}

export function nodeProblems(node: Node, prefix = ""): Problem[] {
  const { acceleratorType, acceleratorConfig } = node;
  const [type, config] = [`${prefix}acceleratorType`, `${prefix}acceleratorConfig`];
  return [
    ...tierProblems(node.schedulingConfig, prefix),
    ...when(
      !acceleratorType && !acceleratorConfig,
      type,
      "is required, unless acceleratorConfig is given.",
      config,
    ),
    ...doubtWhen(
      acceleratorType && acceleratorConfig && !spellingsAgree(node),
      type,
      "may not be the same shape as acceleratorConfig. Keep one of them.",
      config,
    ),
    // The API's reference says that this is an error.
    ...when(
      node.networkConfig && node.networkConfigs?.length,
      `${prefix}networkConfigs`,
      "cannot be combined with networkConfig. Keep one of them.",
    ),
  ];
}

/** A disk belongs to one zone and a subnetwork to one region, so neither can follow a node elsewhere. */
export function placementDoubts(node: Node, zones: string[], prefix = ""): Problem[] {
  const elsewhere = (field: string, path: string | undefined): Problem[] => {
    const [, place] = /(?:^|\/)(?:zones|regions)\/([^/]+)\//.exec(path ?? "") ?? [];
    const zone = place && zones.find((one) => one !== place && !one.startsWith(`${place}-`));
    return doubtWhen(
      zone,
      prefix + field,
      `is in ${place}, so a node in ${zone} cannot use it. Give one that is there, or another zone.`,
    );
  };
  return [
    ...(node.dataDisks ?? []).flatMap((disk, at) =>
      elsewhere(`dataDisks[${at}].sourceDisk`, disk?.sourceDisk),
    ),
    ...elsewhere("networkConfig.subnetwork", node.networkConfig?.subnetwork),
    ...(node.networkConfigs ?? []).flatMap((config, at) =>
      elsewhere(`networkConfigs[${at}].subnetwork`, config?.subnetwork),
    ),
  ];
}

type Networked = Pick<Node, "networkConfig" | "networkConfigs" | "metadata">;
type Advice = (node: Networked) => string | undefined;

const interfacesOf = ({
  networkConfig = {},
  networkConfigs,
}: Networked): Node["networkConfig"][] =>
  networkConfigs?.length ? networkConfigs : [networkConfig];

const onAddresses: Advice = (node) => {
  const scripted = node.metadata?.["startup-script"] || node.metadata?.["startup-script-url"];
  return scripted && !interfacesOf(node).some((one) => one?.enableExternalIps)
    ? "It has a startup script and no external address. The script reaches Google only with Private Google Access, and the internet only through Cloud NAT. Without those, set networkConfig.enableExternalIps: true."
    : undefined;
};

const onSubnetwork: Advice = (node) => {
  const custom = interfacesOf(node).find(
    (one) => one?.network && lastSegment(one.network) !== "default" && !one.subnetwork,
  );
  return (
    custom &&
    `The network ${custom.network} is given without a subnetwork, so Google looks for one called "default". Name the subnetwork.`
  );
};

/** Said when it first applies, since it may be meant, and once for all the resources of a run. */
function advise(step: Step, ...topics: Advice[]): void {
  const [given = {}, before = {}] = [step.declared, step.recorded].map(
    (args) => (args.node ?? args.slice ?? args) as Networked,
  );
  // What preview does not know yet would look as if it were missing.
  if (step.declared.adopt || hasUnknown([given.networkConfig, given.networkConfigs])) return;
  for (const topic of topics) {
    const advice = topic((withoutUnknowns(given) ?? {}) as Networked);
    if (advice && advice !== topic(before)) step.warnOnceInRun(advice);
  }
}

export const adviseOnNetwork = (step: Step): void => advise(step, onAddresses, onSubnetwork);

/** Compute Engine finds a network's subnetwork by itself. */
export const adviseOnAddresses = (step: Step): void => advise(step, onAddresses);

export function powerProblems(draft: Node & { desiredState?: string }): Problem[] {
  if (draft.desiredState !== "STOPPED") return [];
  const remedy = "To stop paying for it, remove it from the program.";
  return [
    ...when(
      hardwareOf(draft)?.singleHost === false,
      "desiredState",
      `cannot be STOPPED: ${describeShape(draft)} has several hosts, and the service stops only single-host nodes. ${remedy}`,
    ),
    ...doubtWhen(
      draft.schedulingConfig?.spot,
      "desiredState",
      `is STOPPED, and a spot node can never be started again. ${remedy}`,
    ),
  ];
}
