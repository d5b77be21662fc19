/** `logs`: the startup script's output from a TPU's workers, or a job's log from its cloud. */
import { setTimeout as delay } from "node:timers/promises";
import { inspectionOf, type LogReader, type Observation, survey } from "../../provider/inspect";
import { printable, sourcedLine } from "../output/text";
import { observeNamed } from "../stack/select";
import { EXIT, exitCode, type Stack, type Terminal } from "../stack/stack";
import { Crew, type CrewOptions } from "../workers/crew";
import { watched } from "../workers/remote";
import { type Teammate, teamsOf } from "../workers/teams";

export interface LogsOptions extends CrewOptions {
  name: string;
  follow?: boolean;
  /** The time between looks at a job's log, in milliseconds. */
  interval: number;
}

/** The unit's lines are those of the boot, and the runner's name also finds a run by hand. */
const JOURNAL = [
  ...["sudo", "-n", "journalctl", "--boot", "--no-pager", "--no-tail", "--quiet", "--output=cat"],
  ...[
    "_SYSTEMD_UNIT=google-startup-scripts.service",
    "+",
    "SYSLOG_IDENTIFIER=google_metadata_script_runner",
  ],
];

const BEGUN = /^Starting startup scripts/;
const FINISHED = /^Finished running startup scripts/;
/** The first form is that of older guest agents. The unit reports success either way. */
const FAILED =
  /^(?:startup-script(?:-url)? exit status [1-9]\d*|Script "startup-script(?:-url)?" failed with error: .*)/;

/** Returns whether the script's latest run has gone wrong, or could not be read. */
async function showStartup(
  worker: Teammate,
  crew: Crew,
  options: LogsOptions,
  terminal: Terminal,
): Promise<"ok" | "failed" | "unread"> {
  const show = crew.show(worker);
  const latest: { failure?: string; isRunning?: boolean } = {};
  const command = watched([...JOURNAL, ...(options.follow ? ["--follow"] : [])]);
  const { code } = await crew.run(worker, command, {
    onLine(line, stream) {
      show(line, stream);
      if (BEGUN.test(line)) Object.assign(latest, { failure: undefined, isRunning: true });
      if (FINISHED.test(line)) latest.isRunning = false;
      latest.failure = FAILED.exec(line)?.[0] ?? latest.failure;
    },
  });
  const say = (text: string): void => terminal.err(printable(text));
  if (code !== 0 && !options.signal.aborted) {
    say(`The log of ${worker.host} could not be read: exit code ${code}.`);
    return "unread";
  }
  if (latest.failure) say(`The startup script failed on ${worker.host}: ${latest.failure}`);
  else if (latest.isRunning) say(`The startup script is still running on ${worker.host}.`);
  else if (latest.isRunning === undefined) say(`No startup script has begun on ${worker.host}.`);
  return latest.failure ? "failed" : "ok";
}

async function showWorkers(
  observations: Observation[],
  options: LogsOptions,
  terminal: Terminal,
): Promise<number> {
  const teams = teamsOf(observations, options);
  for (const note of teams.flatMap(({ notes }) => notes)) terminal.err(printable(note));
  const crew = new Crew(options, terminal);
  const up = teams.filter(({ workers }) => workers.length > 0);
  const reached = await crew.reach(up);
  const outcomes = await Promise.all(
    [...reached].map((worker) => showStartup(worker, crew, options, terminal)),
  );
  return exitCode({
    findings: outcomes.includes("failed"),
    incomplete:
      up.length === 0 ||
      outcomes.includes("unread") ||
      reached.size < up.flatMap(({ workers }) => workers).length ||
      observations.some(({ error }) => error),
  });
}

async function showJob(
  job: Observation,
  read: LogReader,
  options: LogsOptions,
  terminal: Terminal,
): Promise<number> {
  const { follow, interval, signal } = options;
  const { secrets } = job.account.run;
  let count = 0;
  const show = async (settled: boolean): Promise<void> => {
    for await (const { source, text } of read(settled)) {
      if (signal.aborted) return;
      count++;
      for (const line of secrets.hide(text).trimEnd().split(/\r?\n/))
        terminal.out(sourcedLine(source, line));
    }
  };
  let now: Observation | undefined = job;
  while (follow && now?.health?.phase !== "idle") {
    await show(false);
    [now] = await survey([job]);
    // After its end too, since its last lines come later than that.
    if (!(await delay(interval, true, { signal }).catch(() => false))) return EXIT.ok;
  }
  await show(true);
  if (count === 0)
    terminal.err(printable(`${job.name} has logged nothing yet, or its log has expired.`));
  if (now?.health?.unwell)
    terminal.err(printable(`${job.name} ended as ${now.state}. ${now.health.reason ?? ""}`.trim()));
  return exitCode({ findings: now?.health?.unwell });
}

export async function logs(
  stack: Stack,
  options: LogsOptions,
  terminal: Terminal,
): Promise<number> {
  const observations = await observeNamed(stack, [options.name]);
  const [only] = observations.length === 1 ? observations : [];
  const read = only && inspectionOf(only.kind).log?.(only.outputs, only.account.run);
  return read
    ? showJob(only, read, options, terminal)
    : showWorkers(observations, options, terminal);
}
