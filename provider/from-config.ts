import * as pulumi from "@pulumi/pulumi";
import { childPath, isValues, type Values } from "./core/fields";
import { parseSecretJson } from "./core/provider";
import { settingsFields } from "./core/settings";
import { didYouMean } from "./core/suggest";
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

/** Arguments that show in ids, URLs and preview's advice anyway, so are never treated as secret. */
const PUBLIC =
  /^(node\.)?(name|project|zones?|region|size|sliceCount|nodeId(Prefix)?|acceleratorType|acceleratorConfig|(runtime|tensorflow)Version|desiredState|waitUntil)$/;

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
  const secret = (
    pulumi.runtime as unknown as { isConfigSecret(key: string): boolean }
  ).isConfigSecret(key);
  return Object.entries(parsed).map(([name, args]) => {
    if (!isValues(args))
      throw new pulumi.RunError(
        `${key}.${name} must be a map of arguments. Check its indentation.`,
      );
    return [name, secret ? (concealed(args, "") as Values) : args];
  });
}

/** The engine says only that a section holds a secret somewhere, so any value in it may be one. */
function concealed(value: unknown, path: string): unknown {
  if (PUBLIC.test(path) || value === null) return value;
  if (Array.isArray(value)) return value.map((item) => concealed(item, `${path}[]`));
  if (!isValues(value)) return typeof value === "string" ? pulumi.secret(value) : value;
  return Object.fromEntries(
    Object.entries(value).map(([key, inner]) => [key, concealed(inner, childPath(path, key))]),
  );
}
