import { execFileSync, spawnSync } from "node:child_process";

/** Debian's packages install for this interpreter, whichever `python3` comes first on PATH. */
export const PYTHON = "/usr/bin/python3";

/** Installs one of Debian's libraries if it is missing. Libraries start no services. */
export function ensureInstalled(name: string): void {
  const status = spawnSync("dpkg-query", ["--show", "--showformat=${Status}", name]);
  if (status.error) throw new Error(`This test installs ${name} with apt, so it needs Debian.`);
  if (String(status.stdout) === "install ok installed") return;
  const apt = ["env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq"];
  const [command = "", ...prefix] = process.getuid?.() === 0 ? apt : ["sudo", "-n", ...apt];
  for (const step of [["update"], ["install", "-y", "--no-install-recommends", name]]) {
    // Test files run side by side, and `apt-get update` does not wait for another's lock.
    execFileSync(
      "flock",
      [__filename, command, ...prefix, "-o", "DPkg::Lock::Timeout=300", ...step],
      {
        stdio: ["ignore", "ignore", "inherit"],
      },
    );
  }
}
