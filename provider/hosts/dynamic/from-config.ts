import * as pulumi from "@pulumi/pulumi";
import { withSecrets } from "./config-secrets";
import { isValues, type Values } from "../../schema/fields";
import { parseSecretJson } from "./provider";
import { settingsFields } from "../../run/settings";
import { didYouMean } from "../../schema/suggest";
import { DeviceProfile } from "./cyborg";
import { Fleet, Node, QueuedResource, Vm } from "./tpu";
import { CustomJob } from "./vertex";

const SECTIONS = {
  tpuNodes: Node,
  tpuVms: Vm,
  queuedResources: QueuedResource,
  fleets: Fleet,
  customJobs: CustomJob,
  deviceProfiles: DeviceProfile,
};

/** The resources of each section of the config, by logical name. */
export type ConfiguredResources = {
  [Section in keyof typeof SECTIONS]: Record<string, InstanceType<(typeof SECTIONS)[Section]>>;
};

/** Builds a stack from config alone: maps of logical name to arguments, under `accelerators:`. */
export function fromConfig(): ConfiguredResources {
  const config = pulumi.runtime.allConfig();
  refuseUnknownKeys(Object.keys(config));
  // Every section is read before any resource is made, so that one mistake changes nothing.
  const sections = Object.entries(SECTIONS).map(([section, Resource]) => ({
    section,
    Resource: Resource as unknown as new (name: string, args: Values) => pulumi.Resource,
    entries: entriesOf(section, config[`accelerators:${section}`]),
  }));
  const built = sections.map(({ section, Resource, entries }) => [
    section,
    Object.fromEntries(entries.map(([name, args]) => [name, new Resource(name, args)])),
  ]);
  return Object.fromEntries(built);
}

/** A misspelt section would otherwise read as "delete all of these". */
function refuseUnknownKeys(keys: string[]): void {
  const known = [...Object.keys(SECTIONS), ...Object.keys(settingsFields.traits.children ?? {})];
  const problems = keys
    .flatMap((key) => /^accelerators:(.*)/.exec(key)?.[1] ?? [])
    .filter((key) => !known.includes(key))
    .map(
      (key) =>
        `accelerators:${key} is not a known key.${didYouMean(key, known) || ` The known ones are ${known.join(", ")}.`}`,
    );
  if (problems.length > 0) throw new pulumi.RunError(problems.join("\n"));
}

function entriesOf(section: string, text: string | undefined): [string, Values][] {
  const key = `accelerators:${section}`;
  const parsed = text ? (parseSecretJson(section, text) ?? {}) : {};
  if (!isValues(parsed))
    throw new pulumi.RunError(`${key} must be a map of logical names to arguments, not a list.`);
  for (const [name, args] of Object.entries(parsed)) {
    if (!isValues(args)) {
      throw new pulumi.RunError(
        `${key}.${name} must be a map of arguments. Check its indentation.`,
      );
    }
  }
  return Object.entries(withSecrets(key, parsed as Record<string, Values>));
}
