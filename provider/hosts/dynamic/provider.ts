import * as pulumi from "@pulumi/pulumi";
import { hideRepliesFromDebugOutput } from "./sdk-internals";
import { messageOf } from "../../run/errors";
import type { Values } from "../../schema/fields";
import {
  parseSettings,
  type ProviderArgs,
  type Settings,
  SETTINGS_KEY,
  settingsFields,
} from "../../run/settings";

const NAMESPACE = "accelerators";
const SHARED_WITH_GCP = [
  "project",
  "zone",
  "region",
  "accessToken",
  "credentials",
  "impersonateServiceAccount",
  "billingProject",
];

/**
 * Carries settings to resources, and gives a stack its identity. Resources without one use an
 * implicit provider made from stack config. Make your own to reach several accounts from one stack.
 */
export class Provider extends pulumi.ProviderResource {
  /** `args`, completed from stack config. It is secret. */
  readonly settings: pulumi.Output<Settings>;
  readonly logicalName: string;

  constructor(name: string, args: ProviderArgs = {}, opts?: pulumi.ResourceOptions) {
    hideRepliesFromDebugOutput();
    const configured = configLayers();
    const settings = pulumi.secret(args).apply((given) => layered([given, ...configured]));
    super("pulumi-nodejs", name, { [SETTINGS_KEY]: settings.apply(JSON.stringify) }, opts);
    this.settings = settings;
    this.logicalName = name;
  }
}

/** The settings in the running program's stack config. */
export function configuredSettings(): Settings {
  return layered(configLayers());
}

/** The settings in any stack's config, given as text by full key. */
export function settingsIn(config: Record<string, string>): Settings {
  return layered(configLayers(config));
}

function configLayers(config: Record<string, string> = pulumi.runtime.allConfig()): Values[] {
  const layer = (namespace: string, keys: string[]): Values =>
    Object.fromEntries(keys.map((key) => [key, config[`${namespace}:${key}`]]));
  const own = layer(NAMESPACE, Object.keys(settingsFields.traits.children ?? {}));
  for (const key of ["openstack", "openstackService"]) {
    const text = own[key];
    if (typeof text === "string" && text.startsWith("{")) own[key] = parseSecretJson(key, text);
  }
  return [own, { ...layer("gcp", SHARED_WITH_GCP), openstack: config["openstack:cloud"] }];
}

/** The parser's own message would quote the text. */
export function parseSecretJson(key: string, text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    throw new pulumi.RunError(
      `${NAMESPACE}:${key} must be a map. Write it as nested YAML in the stack's config file.`,
    );
  }
}

/** Earlier layers win. A token and a key are one choice, or a later token would beat an earlier key. */
function layered(layers: Values[]): Settings {
  const given = layers.map((layer) =>
    Object.entries(layer).filter(([, value]) => value !== undefined && value !== ""),
  );
  const merged = Object.fromEntries(given.reverse().flat());
  const { accessToken, credentials } =
    layers.find((layer) => layer.accessToken || layer.credentials) ?? {};
  try {
    return parseSettings({
      ...merged,
      accessToken: accessToken || undefined,
      credentials: credentials || undefined,
    });
  } catch (error) {
    throw new pulumi.RunError(messageOf(error));
  }
}

const perStack = new WeakMap<object, Map<string, unknown>>();

/** One value for each stack, since the Automation API can run several in one process. */
export function oncePerStack<T>(key: string, make: () => T): T {
  const stack = pulumi.runtime.getStackResource() ?? perStack;
  const values = perStack.get(stack) ?? new Map<string, unknown>();
  perStack.set(stack, values);
  if (!values.has(key)) values.set(key, make());
  return values.get(key) as T;
}

/** The provider that `opts` names, itself or through its parent. */
export function chosenProvider(opts: pulumi.InvokeOptions): Provider | undefined {
  if (opts.provider && !(opts.provider instanceof Provider)) {
    throw new pulumi.RunError("The provider option must be a Provider from pulumi-accelerators.");
  }
  const provider = opts.provider ?? opts.parent?.getProvider("pulumi-nodejs:dynamic:Resource");
  return provider instanceof Provider ? provider : undefined;
}

export function providerFor(opts: pulumi.InvokeOptions): Provider {
  return chosenProvider(opts) ?? oncePerStack("provider", () => new Provider(NAMESPACE));
}
