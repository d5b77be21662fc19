/**
 * Gives each worker of the emulator's nodes a machine: namespaces of its own, its addresses, and a
 * real sshd. This file plays Google's guest agent, which installs keys and runs the startup script.
 */
import { type ChildProcess, execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { condaEnv } from "../../scripts/tools";
import { assertIsolated } from "./namespace";

export const installWorkerSoftware = () =>
  join(condaEnv("workers", "openssh", "jax", "jaxlib=*=cpu*", "ruff", "mypy"), "bin");

export const USER = "me";

/** An sshd that is root needs more users than a user namespace has. */
const AS_USER = "unshare --map-user=1000 --map-group=1000";

/** Only the namespace that they are made in can reach them, so any address will do. */
const NETWORKS = { internal: "10.255.255.254/8", external: "198.19.255.254/15" };

/** There is no package index here and no systemd: JAX is there already, and the journal is a file. */
const STAND_INS = {
  pip: 'python3 -c "import jaxlib" && echo "Requirement already satisfied: $2"',
  sudo: 'shift; exec "$@"',
  journalctl: "cat /run/journal",
};

const BOOT = `
set -e
echo made; read -r _
ip link set lo up; ip link set eth0 up
ip address add "$INTERNAL/8" dev eth0; ip address add "$EXTERNAL/15" dev eth0
hostname worker
echo 0 > /proc/sys/net/ipv4/ip_unprivileged_port_start
for file in passwd hosts; do mount --bind $file /etc/$file; done
mount --no-mtab --bind run /run
{
  echo "Starting startup scripts (version test)."
  sleep 3
  { sh startup 2>&1 || echo $? > failed; } | sed 's/^/startup-script: /'
  [ ! -e failed ] || echo "startup-script exit status $(cat failed)"
  echo "Finished running startup scripts."
} > /run/journal &
${AS_USER} "$(command -v sshd)" -D -e -f "$PWD/sshd_config" 2> sshd.log
`;

/** Whatever it leaves running ends with it. */
const APART = ["--mount", "--pid", "--fork", "--kill-child", "--mount-proc"];

/** Makes `folder` the home of the user, for whoever mounts its `passwd`. */
function writeAccount(folder: string) {
  mkdirSync(join(folder, "home"), { recursive: true });
  writeFileSync(
    join(folder, "passwd"),
    `root:x:0:0::/:/bin/sh\n${USER}:x:1000:1000::${folder}/home:/bin/sh\n`,
  );
}

/** The arguments of `unshare` that run a command as the user, with a home of its own in `folder`. */
export function asUser(folder: string, ...command: string[]) {
  writeAccount(folder);
  const script = `mount --bind "$0/passwd" /etc/passwd && HOME=$0/home exec ${AS_USER} "$@"`;
  return [...APART, "sh", "-c", script, folder, ...command];
}

const ip = (text: string) => execFileSync("ip", text.split(" "));

export class Machines {
  /** By internal address. */
  private readonly running = new Map<string, ChildProcess>();
  private readonly stopper = new AbortController();
  private readonly watching: Promise<void>;
  booted = 0;

  constructor(
    private readonly folder: string,
    nodes: () => Promise<any[]>,
  ) {
    assertIsolated();
    ip("link add br0 type bridge");
    for (const address of Object.values(NETWORKS)) ip(`address add ${address} dev br0`);
    ip("link set br0 up");
    mkdirSync(join(folder, "bin"), { recursive: true });
    for (const [name, text] of Object.entries(STAND_INS))
      writeFileSync(join(folder, "bin", name), `#!/bin/sh\n${text}\n`, { mode: 0o755 });
    this.watching = this.watch(nodes);
  }

  get count() {
    return this.running.size;
  }

  async close() {
    this.stopper.abort();
    await this.watching;
    await this.follow([]);
  }

  private async watch(nodes: () => Promise<any[]>) {
    while (await delay(200, true, { signal: this.stopper.signal }).catch(() => false)) {
      const now = await nodes().catch(() => undefined);
      if (now) await this.follow(now.filter(({ state }) => state === "READY"));
    }
  }

  private async follow(nodes: any[]) {
    const workers = nodes.flatMap(({ networkEndpoints, metadata }) =>
      networkEndpoints.map((endpoint: any) => ({ ...endpoint, metadata })),
    );
    for (const [address, machine] of this.running) {
      if (workers.some(({ ipAddress }) => ipAddress === address)) continue;
      machine.kill("SIGKILL");
      this.running.delete(address);
    }
    for (const { ipAddress, accessConfig, metadata } of workers) {
      if (!this.running.has(ipAddress))
        await this.boot(ipAddress, accessConfig.externalIp, metadata["startup-script"]);
      const keys = `${metadata["ssh-keys"] ?? ""}`
        .split("\n")
        .filter((line) => line.startsWith(`${USER}:`));
      const file = join(this.folder, ipAddress, "keys");
      writeFileSync(`${file}.new`, keys.map((line) => `${line.slice(USER.length + 1)}\n`).join(""));
      renameSync(`${file}.new`, file);
    }
  }

  private async boot(INTERNAL: string, EXTERNAL: string, script: string) {
    const cwd = join(this.folder, INTERNAL);
    const PATH = `${this.folder}/bin:${installWorkerSoftware()}:/usr/sbin:/usr/bin:/sbin:/bin`;
    writeAccount(cwd);
    mkdirSync(join(cwd, "run"));
    const config = [
      `HostKey ${cwd}/host_key`,
      `AuthorizedKeysFile ${cwd}/keys`,
      "StrictModes no",
      "PidFile none",
      "LogLevel ERROR",
      "PasswordAuthentication no",
      "KbdInteractiveAuthentication no",
      `SetEnv PATH=${PATH} JAX_PLATFORMS=cpu`,
    ];
    const files = {
      startup: script,
      hosts: `127.0.0.1 localhost\n${INTERNAL} worker\n`,
      sshd_config: `${config.join("\n")}\n`,
    };
    for (const [name, text] of Object.entries(files)) writeFileSync(join(cwd, name), text);
    execFileSync("ssh-keygen", ["-q", "-t", "ed25519", "-N", "", "-f", "host_key"], { cwd });
    const machine = spawn("unshare", ["--net", "--uts", ...APART, "sh", "-c", BOOT], {
      cwd,
      env: { PATH, INTERNAL, EXTERNAL },
      stdio: ["pipe", "pipe", "inherit"],
    });
    this.running.set(INTERNAL, machine);
    await once(machine.stdout, "data");
    const link = `veth${this.booted++}`;
    ip(`link add ${link} type veth peer name eth0 netns ${machine.pid}`);
    ip(`link set ${link} master br0 up`);
    machine.stdin.end("\n");
  }
}
