/** `exec`: runs one command on many workers. */
import { setMaxListeners } from "node:events";
import { basename, resolve } from "node:path";
import { atOnce } from "../../provider/inspect";
import { printable } from "../output/text";
import { observeNamed } from "../stack/select";
import { EXIT, exitCode, type Stack, type Terminal } from "../stack/stack";
import { checkFolder, withArchive } from "../workers/archive";
import { Crew, type CrewOptions } from "../workers/crew";
import { unpacking, watched } from "../workers/remote";
import { NO_CONNECTION } from "../workers/ssh";
import { type Team, type Teammate, teamsOf } from "../workers/teams";

export interface ExecOptions extends CrewOptions {
  name: string;
  command: string[];
  /** A local folder to send first. */
  copy?: string;
  exclude?: string[];
  /** Where on the workers that goes, and the command runs. */
  dir?: string;
  /** One worker's failure stops its teammates. */
  failFast?: boolean;
}

const NOT_FOUND = 127;

function explain(code: number, [program = ""]: string[]): string {
  if (code === NO_CONNECTION) return ", as ssh does when a connection is lost";
  if (code !== NOT_FOUND || !/\s/.test(program)) return "";
  return ". Give each argument as its own word, or use a shell: -- sh -c '…'";
}

class Execution {
  private readonly crew: Crew;
  private readonly folder?: string;
  private hasFailed = false;

  constructor(
    private readonly options: ExecOptions,
    private readonly terminal: Terminal,
  ) {
    const { copy, dir, command } = options;
    if (copy !== undefined) checkFolder(copy);
    this.folder = dir ?? (copy && basename(resolve(copy)));
    // What is too long is refused before any key is installed.
    watched(command);
    this.crew = new Crew(options, terminal);
  }

  /** Returns whether it succeeded on every worker. */
  async on(teams: Team[]): Promise<boolean> {
    const { copy, exclude = [] } = this.options;
    let ready = this.whole(teams, await this.crew.reach(teams));
    if (copy !== undefined && ready.length > 0)
      ready = this.whole(ready, await withArchive(copy, exclude, (file) => this.send(file, ready)));
    await Promise.all(ready.map((team) => this.start(team)));
    return !this.hasFailed;
  }

  private fail(text: string): void {
    this.hasFailed = true;
    if (!this.options.signal.aborted) this.terminal.err(printable(text));
  }

  /** Those that started would wait for ever for one that did not. */
  private whole(teams: Team[], fit: Set<Teammate>): Team[] {
    return teams.filter(({ observation, workers }) => {
      if (workers.every((worker) => fit.has(worker))) return true;
      this.fail(`Nothing was started on ${observation.name}.`);
      return false;
    });
  }

  private async send(input: string, teams: Team[]): Promise<Set<Teammate>> {
    const { crew, folder = "" } = this;
    const served = new Set<Teammate>();
    await atOnce(
      teams.flatMap(({ workers }) => workers),
      async (worker) => {
        const { code, complaint } = await crew.run(worker, unpacking(folder), { input });
        if (code === 0) served.add(worker);
        else this.fail(`The copy to ${worker.host} failed: ${complaint ?? `exit code ${code}`}`);
      },
    );
    return served;
  }

  private async start({ workers }: Team): Promise<void> {
    const { crew, folder, options } = this;
    const { command, failFast } = options;
    const stopper = new AbortController();
    const signal = AbortSignal.any([options.signal, stopper.signal]);
    setMaxListeners(0, signal);
    const runs = workers.map(async (worker) => {
      const text = watched(command, worker.variables, folder);
      const { code } = await crew.run(worker, text, { signal, onLine: crew.show(worker) });
      if (code === 0 || signal.aborted) return;
      const stops =
        failFast && workers.length > 1 ? ` Stopping the others of ${worker.resource}.` : "";
      this.fail(`${worker.host} exited with ${code}${explain(code, command)}.${stops}`);
      if (failFast) stopper.abort();
    });
    await Promise.all(runs);
  }
}

export async function exec(
  stack: Stack,
  options: ExecOptions,
  terminal: Terminal,
): Promise<number> {
  const { name, worker: chosen, signal } = options;
  const execution = new Execution(options, terminal);
  const teams = teamsOf(await observeNamed(stack, [name]), options);
  for (const note of teams.flatMap(({ notes }) => notes)) terminal.err(printable(note));
  const up = teams.filter(({ workers }) => workers.length > 0);
  const broken = up.filter(({ isWhole }) => !isWhole && !chosen);
  for (const { observation } of broken)
    terminal.err(
      printable(
        `Nothing was started on ${observation.name}, since part of it is not up. --worker chooses among the rest.`,
      ),
    );
  const succeeded = await execution.on(up.filter((team) => !broken.includes(team)));
  if (signal.aborted) return EXIT.interrupted;
  const incomplete = teams.some(({ observation }) => observation.error);
  const isIdle = up.length === 0 && !incomplete;
  if (isIdle) terminal.err(printable(`${name} has no running workers. \`wait\` waits for them.`));
  return exitCode({ findings: !succeeded || broken.length > 0 || isIdle, incomplete });
}
