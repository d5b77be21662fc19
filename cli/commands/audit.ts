/** `audit`: compares a stack with all that its projects hold. It deletes nothing. */
import { messageOf } from "../../provider/run/errors";
import { logicalNameOf } from "../../provider/lifecycle/stored-state";
import { stackMark } from "../../provider/lifecycle/ownership";
import { settingsIn } from "../../provider/hosts/dynamic/provider";
import { removalCommand } from "../../provider/google/gcloud";
import { marksIn, STACK_LABEL } from "../../provider/google/labels";
import { defaultPlace } from "../../provider/google/location";
import { lastSegment, partsOfName } from "../../provider/google/standard/names";
import { inventory } from "../../provider/tpu/inventory";
import { isDeadRequest, marksOfRequest, stateOfRequest } from "../../provider/tpu/queued-resource/read";
import { hasEnded, Jobs } from "../../provider/vertex/jobs";
import { reasonOf } from "../describe";
import { exitCode, type Stack, type Terminal } from "../stack/stack";
import { type Account, kindOf, readingRun, readState } from "../../provider/inspect/state";
import { isLost, type Observation, survey } from "../../provider/inspect/survey";
import { renderTable } from "../output/table";
import { byText, printable, renderJson } from "../output/text";

export interface AuditOptions {
  json?: boolean;
  /** Whether to run the program, to learn what it declares beyond state. */
  preview: boolean;
}

interface Finding {
  name: string;
  id?: string;
  zone?: string;
  state: string;
  reason?: string;
  /** What would remove it. */
  command?: string;
}

const HEADINGS = {
  leaked: "Leaked: marked by this stack, but not in its state",
  missing: "Missing: declared, but gone, dead or not yet created",
  blocked: "Blocked: asked for, but not granted",
  deadRequests: "Dead requests: these hold quota until they are deleted",
  unmanaged: "Unmanaged: no stack's mark, and not in this stack (see `adopt`)",
};

type Report = Record<keyof typeof HEADINGS, Finding[]> & { unchecked: string[] };

const QUEUED = ["ACCEPTED", "WAITING_FOR_RESOURCES"];

/** An object in the cloud, and the mark of the stack that made it. */
interface Found {
  id: string;
  state: string;
  mark?: string;
}

async function objectsOf({ id, run, places }: Account, unchecked: string[]): Promise<Found[]> {
  const named = [await defaultPlace(run, "project", places[0]?.project)];
  const projects = new Set([...named, ...places.map(({ project }) => project)]);
  const failed = (place: string) => (error: unknown) => {
    unchecked.push(run.secrets.hide(`${place} could not be listed: ${messageOf(error)}`));
    return [];
  };
  const tpusIn = async (project: string): Promise<Found[]> => {
    const { requests, nodes, unreachable } = await inventory(run, project);
    unchecked.push(...unreachable.map((zone) => `${lastSegment(zone)} could not be reached.`));
    return [
      ...requests.map((live) => ({
        id: live.request.name,
        state: stateOfRequest(live.request),
        mark: marksOfRequest(live).stack,
      })),
      ...nodes.map(({ name, state = "", labels }) => ({
        id: name,
        state,
        mark: marksIn(labels).stack,
      })),
    ];
  };
  const jobsIn = async (project: string, region: string): Promise<Found[]> => {
    const mark = stackMark({ stack: id }) ?? "";
    const jobs = await new Jobs(run, project, region).labelled(STACK_LABEL, mark);
    const live = jobs.filter(({ state }) => !hasEnded(state));
    return live.map(({ name, state = "" }) => ({ id: name, state, mark }));
  };
  const found = await Promise.all([
    ...[...projects].map((project) => (project ? tpusIn(project).catch(failed(project)) : [])),
    ...places.map(({ project = "", region }) =>
      region ? jobsIn(project, region).catch(failed(`${project} in ${region}`)) : [],
    ),
  ]);
  return found.flat();
}

async function auditCloud(
  accounts: Account[],
  observations: Observation[],
  report: Report,
): Promise<void> {
  const found = await Promise.all(accounts.map((account) => objectsOf(account, report.unchecked)));
  const marks = accounts.map(({ id }) => stackMark({ stack: id }));
  // Where the recorded object is gone, another may have taken its name.
  const held = new Set(observations.filter(({ state }) => state !== "GONE").map(({ id }) => id));
  for (const { id, state, mark } of new Map(found.flat().map((one) => [one.id, one])).values()) {
    const { name, location: zone, collection } = partsOfName(id);
    const finding = { name, id, zone, state };
    const command = removalCommand(id);
    const ours = mark !== undefined && marks.includes(mark);
    if (collection === "queuedResources" && isDeadRequest(state)) {
      const owner = held.has(id) || ours ? "this stack's" : mark ? "another stack's" : "unmanaged";
      report.deadRequests.push({
        ...finding,
        reason: owner,
        command: mark || held.has(id) ? undefined : command,
      });
    } else if (!mark && !held.has(id)) {
      report.unmanaged.push(finding);
    }
    if (ours && !held.has(id)) report.leaked.push({ ...finding, command });
  }
}

function auditState(observations: Observation[], report: Report): void {
  for (const observation of observations) {
    const { name, id, state, outputs, stored, error } = observation;
    const finding = { name, id, zone: outputs.zone as string, state, reason: reasonOf(observation) };
    const refused = state === "FAILED" || (state === "GONE" && stored.pendingReplacement);
    if (error) report.unchecked.push(`${name} could not be read: ${error}`);
    else if (refused || QUEUED.includes(state)) report.blocked.push(finding);
    else if (isLost(observation)) report.missing.push(finding);
  }
}

/** Nothing records why a create was refused, only that the run failed. */
async function auditProgram(stack: Stack, report: Report): Promise<void> {
  try {
    const uncreated = (await stack.uncreated()).filter(({ type }) => kindOf(type));
    const refused = uncreated.length > 0 && (await stack.lastUpFailed());
    for (const { urn, inputs } of uncreated) {
      const zone = [inputs.zone, inputs.zones, inputs.region].flat().filter(Boolean).join(",");
      const finding = { name: logicalNameOf(urn), zone: zone || undefined, state: "NOT_CREATED" };
      if (refused)
        report.blocked.push({
          ...finding,
          reason: "the last `pulumi up` failed without creating it",
        });
      else report.missing.push({ ...finding, reason: "`pulumi up` would create it" });
    }
  } catch (error) {
    report.unchecked.push(`the program could not be previewed: ${messageOf(error)}`);
  }
}

function render(report: Report): string[] {
  return Object.entries(HEADINGS).flatMap(([section, heading]) => {
    const findings = report[section as keyof typeof HEADINGS];
    if (findings.length === 0) return [];
    const table = renderTable(
      ["NAME", "ZONE", "STATE", "NOTE"],
      findings.map(({ name, zone, state, reason }) => [name, zone, state, reason]),
    );
    const commands = findings.flatMap(({ command }) => (command ? printable(command) : []));
    const removal = commands.length > 0 ? ["To remove:", ...commands] : [];
    return [heading, ...table.split("\n"), ...removal].join("\n  ");
  });
}

export async function audit(
  stack: Stack,
  options: AuditOptions,
  terminal: Terminal,
): Promise<number> {
  const state = readState(await stack.resources());
  if (state.accounts.length === 0) {
    state.accounts.push({ id: "", run: readingRun(settingsIn(await stack.config())), places: [] });
  }
  const report: Report = {
    leaked: [],
    missing: [],
    blocked: [],
    deadRequests: [],
    unmanaged: [],
    unchecked: [],
  };
  const observations = await survey(state.tracked);
  auditState(observations, report);
  await Promise.all([
    auditCloud(state.accounts, observations, report),
    options.preview && auditProgram(stack, report),
  ]);
  const { unchecked, ...sections } = report;
  for (const findings of Object.values(sections)) findings.sort((a, b) => byText(a.name, b.name));
  report.unchecked = [...new Set(unchecked)].sort(byText);

  const text = render(report).join("\n\n");
  if (options.json) terminal.out(renderJson(report));
  else if (text) terminal.out(text);
  else if (unchecked.length === 0) terminal.err("Nothing is leaked, missing or unmanaged.");
  for (const gap of report.unchecked) terminal.err(printable(`Incomplete: ${gap}`));
  const refused = report.blocked.filter(({ state }) => !QUEUED.includes(state));
  return exitCode({
    findings: report.leaked.length + report.missing.length + refused.length > 0,
    incomplete: unchecked.length > 0,
  });
}
