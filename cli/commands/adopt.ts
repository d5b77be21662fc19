/** `adopt`: prints the declarations that bring existing objects under a stack. It writes nothing. */
import type { Kind } from "../../provider/lifecycle/kind";
import { stackMark } from "../../provider/lifecycle/ownership";
import { settingsIn } from "../../provider/hosts/dynamic/provider";
import type { Run } from "../../provider/run/run";
import { listProfiles } from "../../provider/cyborg/api";
import { deviceProfileKind } from "../../provider/cyborg/device-profile";
import { fromEnv } from "../../provider/google/credentials";
import { type Labels, marksIn } from "../../provider/google/labels";
import { defaultPlace, requirePlace } from "../../provider/google/location";
import { lastSegment, partsOfName } from "../../provider/google/standard/names";
import { inventory, isLegacy } from "../../provider/tpu/inventory";
import { nodeKind } from "../../provider/tpu/legacy-node";
import { queuedResourceKind } from "../../provider/tpu/queued-resource/kind";
import { marksOfRequest, requestedNode, stateOfRequest } from "../../provider/tpu/queued-resource/read";
import { vmKind } from "../../provider/tpu/vm";
import { asConfig, asTypeScript, type Entry } from "../output/declarations";
import { declare } from "../../provider/inspect/export";
import { exitCode, type Stack, type Terminal } from "../stack/stack";
import { readingRun, readState, type State } from "../../provider/inspect/state";
import { byText, claimName, printable } from "../output/text";

export interface AdoptOptions {
  /** Short names, in which `*` stands for anything. */
  names?: string[];
  project?: string;
  zone?: string[];
  /** Each is `key` or `key=value`. */
  label?: string[];
  only?: "tpus" | "profiles";
  metadata?: boolean;
  all?: boolean;
  typescript?: boolean;
}

interface Candidate {
  kind: Kind;
  live: unknown;
  id: string;
  name: string;
  zone?: string;
  state?: string;
  labels?: Labels;
  /** Of the stack that made it. */
  mark?: string;
}

const CONFIG_KEYS = new Map([
  [nodeKind, "accelerators:tpuNodes"],
  [vmKind, "accelerators:tpuVms"],
  [queuedResourceKind, "accelerators:queuedResources"],
  [deviceProfileKind, "accelerators:deviceProfiles"],
]);

async function tpusIn(run: Run, project: string): Promise<[Candidate[], unreachable: string[]]> {
  const { requests, nodes, unreachable } = await inventory(run, project, "v2alpha1");
  const at = (id: string): Pick<Candidate, "id" | "name" | "zone"> => ({
    id,
    name: lastSegment(id),
    zone: partsOfName(id).location,
  });
  const candidates = [
    ...nodes.map((node) => ({
      kind: isLegacy(node) ? nodeKind : vmKind,
      live: node,
      ...at(node.name),
      state: node.state,
      labels: node.labels,
      mark: marksIn(node.labels).stack,
    })),
    ...requests.map((live) => ({
      kind: queuedResourceKind,
      live,
      ...at(live.request.name),
      state: stateOfRequest(live.request),
      labels: (live.nodes[0] ?? requestedNode(live.request).node)?.labels,
      mark: marksOfRequest(live).stack,
    })),
  ];
  return [candidates, unreachable.map(lastSegment)];
}

/** Without `only`, each cloud that the stack has settings for is asked. */
async function discover(
  run: Run,
  options: AdoptOptions,
): Promise<[Candidate[], unreachable: string[]]> {
  const { only, zone, label, project } = options;
  const hasOpenStack = run.settings.openstack ?? fromEnv(run, "OS_CLOUD", "OS_AUTH_URL");
  const wantsProfiles = only ? only === "profiles" : hasOpenStack && !zone && !label;
  const wantsTpus = only
    ? only === "tpus"
    : !wantsProfiles || (project ?? (await defaultPlace(run, "project")));
  const [tpus, unreachable] = wantsTpus
    ? await tpusIn(run, await requirePlace(run, "project", project))
    : [[], []];
  const profiles = (wantsProfiles ? await listProfiles(run) : []).map((live) => ({
    kind: deviceProfileKind,
    live,
    id: live.uuid,
    name: live.name,
  }));
  return [[...tpus, ...profiles], unreachable.filter((one) => zone?.includes(one) ?? true)];
}

function matches(pattern: string, name: string): boolean {
  const literals = pattern.split("*").map((part) => part.replace(/\W/g, "\\$&"));
  return new RegExp(`^${literals.join(".*")}$`).test(name);
}

function isSelected({ name, zone = "", labels = {} }: Candidate, options: AdoptOptions): boolean {
  const { names = [], zone: zones = [zone], label: wanted = [] } = options;
  const borne = Object.entries(labels).flatMap(([key, value]) => [key, `${key}=${value}`]);
  return (
    (names.length === 0 || names.some((pattern) => matches(pattern, name))) &&
    zones.includes(zone) &&
    wanted.every((label) => borne.includes(label))
  );
}

/** Why adopting it would do more than record it. */
function hesitation({ kind, state, mark }: Candidate, { accounts }: State): string | undefined {
  if (kind.isDead?.({ state })) return `it is ${state}, so \`pulumi up\` would replace it.`;
  if (!mark) return undefined;
  const ours = accounts.some(({ id }) => stackMark({ stack: id }) === mark);
  return ours ? "this stack made it and lost track of it." : "another stack manages it.";
}

export async function adopt(
  stack: Stack,
  options: AdoptOptions,
  terminal: Terminal,
): Promise<number> {
  const tell = (message: string): void => terminal.err(printable(message));
  const [config, state] = await Promise.all([stack.config(), stack.resources().then(readState)]);
  const settings = settingsIn(config);
  const configured = Object.values(settings).some(Boolean);
  const run = (configured ? undefined : state.accounts[0]?.run) ?? readingRun(settings);
  const [candidates, unreachable] = await discover(run, options);

  const held = new Set(state.tracked.map(({ id }) => id));
  const selected = candidates
    .filter((candidate) => !held.has(candidate.id) && isSelected(candidate, options))
    .sort((a, b) => byText(`${a.name} ${a.zone}`, `${b.name} ${b.zone}`));
  const taken = new Set(state.tracked.map(({ name }) => name));
  const warned = new Map<string, string[]>();
  const entries = selected.flatMap((candidate): Entry[] => {
    const { kind, live, name, zone } = candidate;
    const { args, warnings, obstacle } = declare(kind, live, run, !!options.metadata);
    const doubt = options.all ? undefined : hesitation(candidate, state);
    if (doubt ?? obstacle) {
      tell(`Left out ${name}: ${doubt ? `${doubt} --all includes it.` : obstacle}`);
      return [];
    }
    for (const warning of warnings) warned.set(warning, [...(warned.get(warning) ?? []), name]);
    if (args.project === settings.project) delete args.project;
    const logicalName = claimName(taken.has(name) && zone ? `${name}-${zone}` : name, taken);
    return [{ name: logicalName, type: kind.type, key: CONFIG_KEYS.get(kind) ?? "", args }];
  });

  for (const [warning, names] of warned) tell(`${names.join(", ")}: ${warning}.`);
  for (const zone of unreachable) tell(`Incomplete: ${zone} could not be reached.`);
  if (entries.length === 0) tell("Found nothing to adopt that this stack does not already manage.");
  else terminal.out(options.typescript ? asTypeScript(entries) : asConfig(entries));
  for (const key of options.typescript ? [] : new Set(entries.map((entry) => entry.key))) {
    if (key in config) tell(`The stack's config already has ${key}: put these entries under it.`);
  }
  return exitCode({ incomplete: unreachable.length > 0 });
}
