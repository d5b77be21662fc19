#!/usr/bin/env node
import { Command } from "commander";
import { emulatorCommand } from "./emulator";
import { workerLogsCommand } from "./worker-logs";

// eslint-disable-next-line @typescript-eslint/no-require-imports -- found by name, wherever this is built to
const { version } = require("pulumi-accelerators/package.json") as { version: string };

new Command("pulumi-accelerators")
  .description("Companion commands for stacks that use pulumi-accelerators")
  .version(version)
  .addCommand(emulatorCommand())
  .addCommand(workerLogsCommand())
  .parseAsync()
  .catch((error: unknown) => {
    console.error(`error: ${error instanceof Error ? error.message : String(error)}`);
    process.exitCode = 1;
  });
