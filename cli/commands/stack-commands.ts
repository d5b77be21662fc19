/** The commands that work on a stack. Their code is loaded only when one runs, so help is quick. */
import { Command, InvalidArgumentError, Option } from "commander";
import parseDuration from "parse-duration";
import type { Stack, Terminal } from "../stack/stack";
import { printableLines } from "../output/text";

const LONGEST_TIMER = 2 ** 31 - 1;

const terminal: Terminal = {
  out: (text) => console.log(text),
  err: (text) => console.error(printableLines(text)),
  interactive: process.stdout.isTTY && process.env.TERM !== "dumb",
  colour: process.stdout.isTTY && process.stdout.hasColors(),
};

function durationOption(flags: string, description: string, usual: string, least: number): Option {
  const parse = (text: string): number => {
    const ms = /^(\d+(\.\d+)?[smh])+$/.test(text) ? (parseDuration(text) ?? -1) : -1;
    if (ms >= least * 1000 && ms <= LONGEST_TIMER) return ms;
    throw new InvalidArgumentError(
      `Give a time with a unit, such as ${usual}, of ${least}s or more.`,
    );
  };
  return new Option(flags, description).argParser(parse).default(parse(usual), usual);
}

const repeated = (value: string, earlier: string[] = []): string[] => [...earlier, value];

/** Aborts on a signal, which then no longer ends the process. */
function stopSignal(notice?: string): AbortSignal {
  const stopper = new AbortController();
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) {
    process.on(signal, () => {
      if (notice) terminal.err(notice);
      stopper.abort();
    });
  }
  return stopper.signal;
}

function open({ stack, cwd }: { stack?: string; cwd?: string }): Promise<Stack> {
  try {
    // Paths in the settings, such as a key file's, are relative to the project.
    if (cwd) process.chdir(cwd);
  } catch {
    throw new Error(`--cwd must be a Pulumi project's folder, and ${cwd} cannot be entered.`);
  }
  try {
    require.resolve("@pulumi/pulumi");
  } catch {
    throw new Error(
      "@pulumi/pulumi is not installed. Run `npm install @pulumi/pulumi` in the project.",
    );
  }
  return load<typeof import("../stack/automation")>("../stack/automation").openStack(stack);
}

function load<Module>(path: string): Module {
  // eslint-disable-next-line @typescript-eslint/no-require-imports -- import() cannot load it under ts-node
  return require(path) as Module;
}

function stackCommand<Options>(
  name: string,
  description: string,
  examples: string[],
  perform: (stack: Stack, options: Options, names: string[]) => Promise<number>,
): Command {
  const lines = examples.map((example) => `  pulumi-accelerators ${name} ${example}`.trimEnd());
  const command = new Command(name)
    .description(description)
    .option("-s, --stack <name>", "the stack (default: the selected one)")
    .option("-C, --cwd <folder>", "the Pulumi project's folder (default: this one)")
    .addHelpText("after", ["\nExamples:", ...lines, `\n${EXIT_CODES}`].join("\n"));
  return command.action(async () => {
    const options = command.opts();
    process.exitCode = await perform(await open(options), options as Options, command.args);
  });
}

const EXIT_CODES =
  "Exit codes: 0 done, 1 error, 2 a leak or a loss (audit, keep --once), 3 part could not be read.";

function statusCommand(): Command {
  return stackCommand<import("./status").StatusOptions>(
    "status",
    "show the stack's accelerators and jobs as they are now, problems first",
    ["--watch", "--stack prod --json"],
    (stack, options) => {
      const signal = options.watch ? stopSignal() : new AbortController().signal;
      return load<typeof import("./status")>("./status").status(
        stack,
        { ...options, signal },
        terminal,
      );
    },
  )
    .option("--watch", "keep showing it until interrupted")
    .addOption(durationOption("--interval <time>", "the time between looks", "10s", 1))
    .option("--json", "print JSON; with --watch, a line for each look");
}

function keepCommand(): Command {
  return stackCommand<import("./keep").KeepOptions>(
    "keep",
    "watch the stack's TPUs, and restore those that are lost as they were last applied",
    ["", "--once --stack prod"],
    async (stack, options) => {
      const signal = stopSignal("Stopping, once any Pulumi run has finished.");
      const { keep } = load<typeof import("./keep")>("./keep");
      return keep(stack, { ...options, signal }, terminal);
    },
  )
    .option("--once", "try each loss once and exit, for cron and CI")
    .addOption(durationOption("--interval <time>", "the time between looks", "5s", 1))
    .addOption(
      durationOption("--wait <time>", "how long --once waits for a lock or a dying TPU", "10m", 0),
    );
}

function adoptCommand(): Command {
  return stackCommand<import("./adopt").AdoptOptions>(
    "adopt",
    "print stack config for existing nodes, queued resources and device profiles",
    ["--label team=research >> Pulumi.dev.yaml", "'train-*' --zone us-east5-b --typescript"],
    (stack, options, names) =>
      load<typeof import("./adopt")>("./adopt").adopt(stack, { ...options, names }, terminal),
  )
    .argument("[names...]", "only these names, in which * stands for anything")
    .option("--zone <zone>", "only this zone; may be repeated", repeated)
    .option("--label <key[=value]>", "only those with this label; may be repeated", repeated)
    .option("--only <what>", "ask for one kind of thing only, such as tpus or profiles")
    .option("--project <project>", "the Google Cloud project (default: the stack's)")
    .option("--metadata", "print metadata too, which may hold secrets")
    .option("--all", "include dead objects, and those with a stack's mark")
    .option("--typescript", "print TypeScript in place of stack config");
}

function releaseCommand(): Command {
  return stackCommand(
    "release",
    "take resources out of the stack, and leave them running",
    ["trainer", "sweep-3 sweep-4 --stack prod"],
    (stack, _options, names) =>
      load<typeof import("./release")>("./release").release(stack, names, terminal),
  ).argument("<names...>", "logical names or URNs; a fleet's name stands for all its members");
}

function auditCommand(): Command {
  return stackCommand<import("./audit").AuditOptions>(
    "audit",
    "report what is leaked, missing, blocked, dead or unmanaged, in all zones",
    ["", "--no-preview --json"],
    (stack, options) => load<typeof import("./audit")>("./audit").audit(stack, options, terminal),
  )
    .option("--no-preview", "do not run the program: what was never created goes unreported")
    .option("--json", "print JSON");
}

function sshConfigCommand(): Command {
  return stackCommand<import("./ssh-config").SshOptions>(
    "ssh-config",
    "print an OpenSSH host entry for every worker of every slice",
    ["--external --user me > ~/.ssh/tpus", "--proxy-jump bastion"],
    (stack, options) =>
      load<typeof import("./ssh-config")>("./ssh-config").sshConfig(stack, options, terminal),
  )
    .option("--external", "use external addresses in place of internal ones")
    .option("--user <user>", "log in as this user")
    .option("--identity-file <file>", "use this private key")
    .option("--proxy-jump <host>", "connect through this host")
    .option("--json", "print JSON");
}

export function stackCommands(): Command[] {
  return [
    statusCommand(),
    keepCommand(),
    adoptCommand(),
    releaseCommand(),
    auditCommand(),
    sshConfigCommand(),
  ];
}
