import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { callControl, DEFAULT_PORT } from "../../cli/commands/emulator";
import { DEFAULTS } from "../../emulator/options";
import { localPulumiEnv } from "../../scripts/local-pulumi";
import { pulumiFolder, ROOT } from "../../scripts/tools";
import { installCommand } from "../cli/engine";
import { until } from "../support/until";
import { asUser, installWorkerSoftware, Machines } from "./machines";
import { describeIsolated } from "./namespace";

const GUIDE = readFileSync(join(ROOT, "docs/first-job.md"), "utf8");
const STEPS = GUIDE.split(/^## /m).slice(1);
const END = /^ended with (\d+)$/m;

const prepare = () => Promise.all([installWorkerSoftware(), pulumiFolder()]);
const ask = (control: string) =>
  callControl(`http://127.0.0.1:${DEFAULT_PORT}`, DEFAULTS.token, control, {}) as Promise<any[]>;

describeIsolated(
  "the first job's guide, on real sshd servers",
  { file: __filename, prepare },
  function () {
    this.timeout(3 * 60_000);
    this.bail(true);
    let scratch: string;
    let dir: string;
    let machines: Machines;
    let shell: ReturnType<typeof spawn>;
    let printed = "";

    before(async () => {
      scratch = mkdtempSync(join(tmpdir(), "first-job-"));
      dir = join(scratch, "lab");
      mkdirSync(join(dir, "node_modules"), { recursive: true });
      symlinkSync(ROOT, join(dir, "node_modules/pulumi-accelerators"));
      symlinkSync(join(ROOT, "node_modules/@pulumi"), join(dir, "node_modules/@pulumi"));
      // A new user has neither a backend nor a passphrase.
      const {
        PULUMI_BACKEND_URL,
        PULUMI_CONFIG_PASSPHRASE,
        XDG_CACHE_HOME,
        SSH_AUTH_SOCK,
        ...env
      } = await localPulumiEnv(scratch);
      installCommand({ dir, env });
      machines = new Machines(join(scratch, "machines"), () => ask("nodes"));
      shell = spawn("unshare", asUser(join(scratch, "laptop"), "bash"), { cwd: dir, env });
      for (const stream of [shell.stdout!, shell.stderr!])
        stream.on("data", (text) => (printed += text));
    });
    afterEach(function () {
      if (this.currentTest?.state === "passed") return;
      console.error(
        printed,
        execFileSync("sh", ["-c", "cat lab/keep.log machines/*/sshd.log || true"], {
          cwd: scratch,
          encoding: "utf8",
        }),
      );
    });
    after(async () => {
      shell?.kill("SIGKILL");
      await machines?.close();
      rmSync(scratch, { recursive: true, force: true, maxRetries: 5 });
    });

    /** Types lines into the one shell. The first that fails ends them. */
    async function type(lines: string, expected = 0) {
      printed = "";
      const chained = lines
        .trim()
        .split("\n")
        .map((line) => `{ ${line}\n}`)
        .join(" && ");
      shell.stdin!.write(`{ ${chained}; } < /dev/null 2>&1; echo "ended with $?"\n`);
      await until(() => END.test(printed));
      assert.equal(Number(END.exec(printed)![1]), expected);
      return printed;
    }

    function follow(step: number) {
      const text = STEPS[step - 1]!;
      for (const [, name, content] of text.matchAll(
        /Save this as `(.+)`:\n\n```\w+\n([^]*?)```/g,
      )) {
        mkdirSync(dirname(join(dir, name!)), { recursive: true });
        writeFileSync(join(dir, name!), content!);
      }
      return type(/```sh\n([^]*?)```/.exec(text)![1]!);
    }

    const sums = (text: string) =>
      text
        .match(/^\S+: the sum is.*/gm)
        ?.sort()
        .join("\n");
    const AGREED = /```text\n([^]*?)\n```/.exec(GUIDE)![1];

    it("writes a project, and tells its cost", async () => {
      assert.equal(STEPS.length, 7);
      await follow(1);
      assert.match(
        await follow(2),
        /^us-central1-a +TPU API +\$33.60 +\$7.41 [^]*^train +create +v5p-16 spot +8 chips, \$7.41\/h/m,
      );
    });

    it("gets chips, and waits for their startup script", async () => {
      assert.match(await follow(3), /What runs costs \$7.41 an hour/);
      assert.match(
        await follow(4),
        /train is ready[^]*^train-0-w1: startup-script: Requirement already satisfied/m,
      );
    });

    it("runs JAX across two workers, which agree on a sum", async () => {
      assert.equal(sums(await follow(5)), AGREED);
    });

    it("has a program that passes ruff and mypy", () => {
      const tool = (name: string, ...args: string[]) =>
        execFileSync(join(installWorkerSoftware(), name), [...args, "job/train.py"], {
          cwd: dir,
          stdio: "inherit",
        });
      tool("ruff", "check", "--select=E,F,I,ANN");
      tool("ruff", "format", "--check");
      tool("mypy", "--strict", "--follow-imports=skip");
    });

    it("passes arguments as typed, reports a failure, and stops its command on Ctrl-C and on a kill", async () => {
      const exec = "node_modules/.bin/pulumi-accelerators exec train";
      assert.match(
        await type(`${exec} --worker 1 -- printf '<%s>' 'a  b' "it's" '$HOME' '*' ''`),
        /^train-0-w1: <a {2}b><it's><\$HOME><\*><>$/m,
      );
      assert.match(
        await type(`${exec} -- sh -c 'exit $ACCELERATORS_RANK'`, 2),
        /train-0-w1 exited with 1/,
      );
      assert.match(
        await type(`${exec} --user stranger -- true`, 2),
        /Permission denied.*--install-key/,
      );
      for (const [signal, code] of Object.entries({ INT: 130, KILL: 137 })) {
        await type(`${exec} -- flock held sh -c 'echo begun; sleep 600 & wait' > out & pid=$!`);
        await type(
          `until [ "$(grep -sc begun out)" = 2 ]; do sleep 0.2; done\nkill -${signal} $pid\nwait $pid`,
          code,
        );
        await type(`${exec} -- flock -w 30 held true\nrm out`);
      }
    });

    it("runs the job again after a preemption, on new machines", async () => {
      assert.equal(sums(await follow(6)), AGREED);
      assert.match(printed, / lost train-0 [^]* running train-0 /);
      assert.equal(machines.booted, 4);
    });

    it("leaves nothing", async () => {
      await type(
        "pulumi up --yes --refresh --skip-preview\nnpx pulumi-accelerators plan --refresh",
      );
      assert.match(printed, /^No changes.$/m);
      assert.match(await follow(7), /Nothing is leaked/);
      assert.deepEqual([await ask("nodes"), await ask("queuedResources")], [[], []]);
      await until(() => machines.count === 0);
      await type("wait $keeper");
    });
  },
);
