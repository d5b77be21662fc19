/** What `exec`, `logs` and `wait` share: getting in to a team's workers, and showing what they print. */
import { setMaxListeners } from "node:events";
import { atOnce, installKey, messageOf, type PublicKey } from "../../provider/inspect";
import { printable, sourcedLine } from "../output/text";
import type { Terminal } from "../stack/stack";
import { publicKeyOf } from "./key";
import { type Call, type Login, probe, type Result, ssh } from "./ssh";
import type { Choice, Team, Teammate } from "./teams";

export interface CrewOptions extends Login, Choice {
  installKey?: boolean;
  /** How long a worker may take to answer, in milliseconds. */
  connectTimeout: number;
  signal: AbortSignal;
}

export class Crew {
  private readonly key?: PublicKey;
  private readonly login: Login;

  constructor(
    private readonly options: CrewOptions,
    private readonly terminal: Terminal,
  ) {
    this.key = options.installKey ? publicKeyOf(options, terminal) : undefined;
    this.login = { ...options, user: this.key?.user ?? options.user };
    setMaxListeners(0, options.signal);
  }

  /** Installs the key if that was asked for. Returns whether that took a write. */
  async admit({ observation }: Team): Promise<boolean> {
    if (!this.key) return false;
    const wrote = await installKey(observation, this.key, this.options.signal);
    if (wrote)
      this.terminal.err(printable(`Added the key of ${this.key.user} to ${observation.name}.`));
    return wrote;
  }

  /** The workers that can be logged in to. Says what is wrong with the others. */
  async reach(teams: Team[]): Promise<Set<Teammate>> {
    const reached = new Set<Teammate>();
    const admitted: [Team, boolean][] = [];
    await atOnce(teams, (team) =>
      this.admit(team).then(
        (wrote) => admitted.push([team, wrote]),
        (error: unknown) =>
          this.options.signal.aborted || this.terminal.err(printable(`error: ${messageOf(error)}`)),
      ),
    );
    const probes = admitted.flatMap(([{ workers }, hasNewKey]) =>
      workers.map(async (worker) => {
        const obstacle = await probe(worker, this.login, { ...this.options, hasNewKey });
        if (!obstacle) reached.add(worker);
        else if (!this.options.signal.aborted)
          this.terminal.err(printable(`Cannot log in to ${worker.host}: ${obstacle}`));
      }),
    );
    await Promise.all(probes);
    return reached;
  }

  run(worker: Teammate, text: string, call: Partial<Call> = {}): Promise<Result> {
    return ssh(worker, this.login, text, { signal: this.options.signal, ...call });
  }

  /** Shows a worker's lines under its name, each on the stream that it came on. */
  show({ host }: Teammate): (line: string, stream: "out" | "err") => void {
    return (line, stream) => this.terminal[stream](sourcedLine(host, line));
  }
}
