import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { version } from "../../package.json";
import { MAIN } from "./engine";

/** Runs the built command as if @pulumi/pulumi were not installed. */
function withoutPulumi(...args: string[]) {
  const script = `
    const Module = require("node:module");
    const resolve = Module._resolveFilename;
    Module._resolveFilename = (name, ...rest) => resolve(name.replace("@pulumi/", "@absent/"), ...rest);
    process.execArgv = [];
    require(process.argv[1]);`;
  return new Promise<{ code: unknown; stdout: string; stderr: string }>((resolve) =>
    execFile(process.execPath, ["-e", script, MAIN, ...args], (error, stdout, stderr) =>
      resolve({ code: error?.code ?? 0, stdout, stderr }),
    ),
  );
}

describe("the command line", () => {
  it("gives its version, and help with examples for each family of commands, without Pulumi", async () => {
    assert.equal((await withoutPulumi("--version")).stdout, `${version}\n`);
    const helps = ["init", "status", "keep", "exec", "ssh-config"].map(async (name) => {
      const { code, stdout } = await withoutPulumi(name, "--help");
      assert.equal(code, 0);
      assert.match(stdout, new RegExp(`Examples:\n  pulumi-accelerators ${name}[^]*Exit codes`));
    });
    await Promise.all(helps);
  });

  it("answers a mistake with one line on standard error", async () => {
    const mistakes: [string[], RegExp][] = [
      [["keep", "--interval", "5"], /Give a time with a unit/],
      [["status", "--cwd", "/no/such/folder"], /--cwd must be a Pulumi project's folder/],
      [["exec", "a", "df", "-s", "b"], /put -- between the name and the command/],
      [["exec", "a", "--worker", "3-1", "--", "df"], /Give ranks/],
      [["keep", "--events", "runing"], /Give some of these/],
      [["audit"], /npm install @pulumi\/pulumi/],
    ];
    const checks = mistakes.map(async ([args, message]) => {
      const { code, stdout, stderr } = await withoutPulumi(...args);
      assert.deepEqual([code, stdout], [1, ""]);
      assert.match(stderr, /^error: .*\n$/);
      assert.match(stderr, message);
    });
    await Promise.all(checks);
  });
});
