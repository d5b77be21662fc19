/** Debian's Keystone on a loopback port, with everything it keeps in a temporary folder. */
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir, userInfo } from "node:os";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { promisify } from "node:util";
import { freePort } from "../support/port";
import { ensureInstalled, PYTHON } from "./debian";

const execute = promisify(execFile);

export const PASSWORD = "0070";

export interface Keystone {
  /** Without /v3. The user `admin` has the admin role in the project `2024`. */
  url: string;
  stop(): Promise<void>;
}

export async function startKeystone(): Promise<Keystone> {
  ensureInstalled("python3-keystone");
  const folder = mkdtempSync(join(tmpdir(), "keystone-"));
  const port = await freePort();
  const url = `http://127.0.0.1:${port}`;
  await prepare(folder, url);

  const server = spawn("keystone-wsgi-public", ["--host", "127.0.0.1", "--port", String(port)], {
    env: { ...process.env, OS_KEYSTONE_CONFIG_DIR: folder },
    stdio: "ignore",
  });
  const kill = (): void => void server.kill("SIGKILL");
  const exited = once(server, "exit");
  process.once("exit", kill);
  while (!(await fetch(`${url}/v3`).catch(() => undefined))) {
    if (server.exitCode !== null) throw new Error(`Keystone stopped. See ${folder}/keystone.log.`);
    await delay(250);
  }
  return {
    url,
    async stop() {
      kill();
      await exited;
      rmSync(folder, { recursive: true });
    },
  };
}

async function prepare(folder: string, url: string): Promise<void> {
  const config = join(folder, "keystone.conf");
  const database = join(folder, "keystone.db");
  const lines = [
    `[DEFAULT]\nlog_file = ${folder}/keystone.log`,
    `[database]\nconnection = sqlite:///${database}`,
    `[identity]\npassword_hash_rounds = 4`,
    ...["fernet_tokens", "fernet_receipts", "credential"].map(
      (section) => `[${section}]\nkey_repository = ${folder}/keys`,
    ),
  ];
  writeFileSync(config, lines.join("\n"));
  // With SQLite's default journal, Keystone's own readers lock out its writes.
  const useLog =
    "import sqlite3, sys; sqlite3.connect(sys.argv[1]).execute('pragma journal_mode=wal')";
  await execute(PYTHON, ["-c", useLog, database]);

  const manage = (...args: string[]) =>
    execute("keystone-manage", ["--config-file", config, ...args]);
  const { uid, gid } = userInfo();
  await manage("db_sync");
  await manage("fernet_setup", `--keystone-user=${uid}`, `--keystone-group=${gid}`);
  await manage(
    "bootstrap",
    `--bootstrap-password=${PASSWORD}`,
    "--bootstrap-project-name=2024",
    "--bootstrap-region-id=RegionOne",
    `--bootstrap-public-url=${url}/v3`,
  );
}
