/** Connections to workers, through the system's OpenSSH. */
import { spawn } from "node:child_process";
import { once } from "node:events";
import { createReadStream, existsSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as delay } from "node:timers/promises";
import { SECOND } from "../../provider/inspect";
import { GRACE } from "./remote";
import type { Worker } from "./workers";

export interface Login {
  user?: string;
  identityFile?: string;
  proxyJump?: string;
  /** As for `ssh -o`. */
  sshOption?: string[];
}

export interface Call {
  signal: AbortSignal;
  onLine?(line: string, stream: "out" | "err"): void;
  /** A file to give it as standard input. */
  input?: string;
}

export interface Result {
  code: number;
  /** The last line on standard error. */
  complaint?: string;
}

/** What ssh exits with when it fails itself. */
export const NO_CONNECTION = 255;

/** The user's own options come before these, and ssh takes the first value that it meets. */
const OPTIONS = [
  "BatchMode=yes",
  "StrictHostKeyChecking=accept-new",
  "CheckHostIP=no",
  "ConnectTimeout=15",
  // A preempted worker says no goodbye.
  "ServerAliveInterval=15",
  "ServerAliveCountMax=4",
  "LogLevel=ERROR",
];

export const gcloudKey = (): string => join(homedir(), ".ssh", "google_compute_engine");

function argumentsFor({ address, hostKeyAlias, internalIp }: Worker, login: Login): string[] {
  const {
    user,
    proxyJump,
    sshOption = [],
    identityFile = existsSync(gcloudKey()) ? gcloudKey() : undefined,
  } = login;
  // A repair can put another VM in a worker's place.
  const options = [...sshOption, ...OPTIONS, `HostKeyAlias=${hostKeyAlias}.${internalIp}`];
  const flags = Object.entries({ "-l": user, "-i": identityFile, "-J": proxyJump });
  return [
    "-T",
    ...options.flatMap((option) => ["-o", option]),
    ...flags.flatMap(([flag, value]) => (value === undefined ? [] : [flag, value])),
    "--",
    address,
  ];
}

/** Runs shell text on a worker. The signal closes its standard input. */
export async function ssh(
  worker: Worker,
  login: Login,
  text: string,
  { signal, onLine, input }: Call,
): Promise<Result> {
  if (signal.aborted) return { code: NO_CONNECTION };
  // In our process group, Ctrl-C would end ssh before the command had ended.
  const child = spawn("ssh", [...argumentsFor(worker, login), text], { detached: true });
  const closed = once(child, "close").catch((error: NodeJS.ErrnoException) => {
    const remedy =
      error.code === "ENOENT" ? "Install OpenSSH." : "If that is a limit, raise `ulimit -n`.";
    throw new Error(`ssh could not be started: ${error.code}. ${remedy}`);
  });
  if (!child.pid) await closed;
  let complaint: string | undefined;
  createInterface(child.stdout).on("line", (line) => onLine?.(line, "out"));
  createInterface(child.stderr).on("line", (line) => {
    complaint = line.trim() || complaint;
    onLine?.(line, "err");
  });
  // Its exit code tells of a connection that has gone.
  child.stdin.on("error", () => undefined);
  if (input) createReadStream(input).pipe(child.stdin);
  const stop = (): void => {
    child.stdin.destroy();
    setTimeout(() => child.kill(), (GRACE + 2) * SECOND).unref();
  };
  signal.addEventListener("abort", stop);
  const [code] = (await closed) as [number | null];
  signal.removeEventListener("abort", stop);
  return { code: code ?? NO_CONNECTION, complaint };
}

export interface Patience {
  signal: AbortSignal;
  /** How long to go on trying, in milliseconds. */
  connectTimeout: number;
  /** A key has just been added, and may not have arrived. */
  hasNewKey?: boolean;
}

const REFUSED = /Permission denied/;
/** What ssh says of a machine that may still be starting. */
const UNANSWERED = /connect|timed out|reset by peer|kex_exchange|booting/i;

export function adviceOn({ complaint = "" }: Result, { address, externalIp }: Worker): string {
  if (REFUSED.test(complaint)) return " Try --install-key, or give --user and --identity-file.";
  if (!UNANSWERED.test(complaint) || address === externalIp) return "";
  return " That is its internal address: from outside its network, give --proxy-jump, or set enableExternalIps.";
}

/** Why a worker cannot be logged in to, if it cannot. Only this is ever tried again, so no command runs twice. */
export async function probe(
  worker: Worker,
  login: Login,
  patience: Patience,
): Promise<string | undefined> {
  const { signal, connectTimeout, hasNewKey } = patience;
  const deadline = Date.now() + connectTimeout;
  for (let pause = SECOND / 4; ; pause = Math.min(2 * pause, 5 * SECOND)) {
    const result = await ssh(worker, login, "true", { signal });
    const { code, complaint = `ssh exited with ${code}.` } = result;
    if (code === 0) return undefined;
    const mayPass = REFUSED.test(complaint) ? hasNewKey : UNANSWERED.test(complaint);
    if (!mayPass || signal.aborted || Date.now() + pause > deadline)
      return `${complaint.replace(/\.?$/, ".")}${adviceOn(result, worker)}`;
    await delay(pause, undefined, { signal }).catch(() => undefined);
  }
}
