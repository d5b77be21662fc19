/** The commands that work on a stack. Their code is loaded only when one runs, so help is quick. */
import { Command } from "commander";
import type { Stack } from "../stack/stack";
import { durationOption, enter, load, open, repeated, stopSignal, terminal } from "./common";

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
    enter(options.cwd);
    process.exitCode = await perform(await open(options.stack), options as Options, command.args);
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
    "keep the stack's pools full, and restore its other TPUs as they were last applied",
    ["", "--once --stack prod"],
    async (stack, options) => {
      const signal = stopSignal("Stopping, once any Pulumi run has finished.");
      const { keep } = load<typeof import("./keep")>("./keep");
      return keep(stack, { ...options, signal }, terminal);
    },
  )
    .option("--once", "try each loss once and exit, for cron and CI")
    .option("--no-renew", "do not ask again for a queued resource that ended by its run duration")
    .addOption(durationOption("--interval <time>", "the time between looks", "5s", 1))
    .addOption(
      durationOption("--wait <time>", "how long --once waits for a lock or a dying TPU", "10m", 0),
    );
}

function adoptCommand(): Command {
  return stackCommand<import("./adopt").AdoptOptions>(
    "adopt",
    "print stack config for existing nodes, queued resources, slices and device profiles",
    ["--label team=research >> Pulumi.dev.yaml", "'train-*' --zone us-east5-b --typescript"],
    (stack, options, names) =>
      load<typeof import("./adopt")>("./adopt").adopt(stack, { ...options, names }, terminal),
  )
    .argument("[names...]", "only these names, in which * stands for anything")
    .option("--zone <zone>", "only this zone; may be repeated", repeated)
    .option("--label <key[=value]>", "only those with this label; may be repeated", repeated)
    .option("--only <what>", "ask for one kind of thing only, such as tpus, slices or profiles")
    .option("--project <project>", "the Google Cloud project (default: the stack's)")
    .option("--metadata", "include metadata, with each script in a file")
    .option("--scripts <folder>", "where in the project those files go", "scripts")
    .option("--secrets", "include text that looks like a secret")
    .option("--all", "include dead objects, and those with a stack's mark")
    .option("--pools", "declare alike queued resources or slices as one pool")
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
    .option("--also <what>", "look for tpus or slices, though the stack has none", repeated)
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
