/** Runs a suite, and every program that it starts, where the only network is loopback. Linux only. */
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { networkInterfaces } from "node:os";
import { ROOT } from "../../scripts/tools";

const INSIDE = "ACCELERATORS_TEST_NAMESPACE";
export const UNSHARE = [
  "--map-root-user",
  "--net",
  "sh",
  "-c",
  'ip link set lo up && exec "$@"',
  "sh",
];

/** Call before starting a program that listens on every interface, or that might call out. */
export function assertIsolated(): void {
  assert.ok(process.env[INSIDE], "This must run inside describeIsolated.");
  assert.deepEqual(Object.keys(networkInterfaces()), ["lo"]);
}

export interface Isolation {
  /** The test file, `__filename`. It should hold this suite alone, since all of it runs again. */
  file: string;
  /** Installs what the suite needs, while there is still a network. */
  prepare?: () => unknown;
}

/** Like `describe`. A process cannot change its network, so a second mocha runs `suite`. */
export function describeIsolated(
  title: string,
  { file, prepare }: Isolation,
  suite: (this: Mocha.Suite) => void,
): void {
  describe(title, function () {
    if (process.env[INSIDE]) {
      before(assertIsolated);
      return suite.call(this);
    }
    it("passes in a loopback-only network namespace", async () => {
      await prepare?.();
      const mocha = [process.execPath, require.resolve("mocha/bin/mocha.js"), "--fail-zero", file];
      const child = spawn("unshare", [...UNSHARE, ...mocha], {
        cwd: ROOT,
        env: { ...process.env, [INSIDE]: "1" },
        stdio: ["ignore", "inherit", "inherit"],
      });
      const [code] = await once(child, "close");
      assert.equal(code, 0, "See above. The namespace needs unshare, ip and user namespaces.");
    }).timeout(0);
  });
}
