/** Fits the lifecycle into the process in which the engine runs dynamic providers. */
import type { dynamic } from "@pulumi/pulumi";
import { readCheckpoint } from "./checkpoint";
import type { Kind } from "../../lifecycle/kind";
import { lifecycle, StepError } from "./resource-provider";
import { type Log, Run } from "../../run/run";
import { parseSettings, SETTINGS_KEY } from "../../run/settings";

const ALREADY_REPORTED = "pulumi-accelerators: reported to the engine";

let run: Run | undefined;
let settingsJson = "{}";

/** The engine starts one process for each provider resource, so all kinds share one run. */
export function hosted(kind: Kind): dynamic.ResourceProvider {
  return {
    ...lifecycle(kind, () => (run ??= start())),
    configure: async ({ config }) => {
      settingsJson = config.get(SETTINGS_KEY) ?? settingsJson;
    },
  };
}

function start(): Run {
  const engineAddress = process.argv.slice(2).find((argument) => /^[\w.]+:\d+$/.test(argument));
  if (engineAddress) {
    // A killed engine would otherwise leave us creating things that nobody records.
    process.stdin.on("end", () => process.exit()).resume();
    hideStackTraces();
  }
  const log = engineAddress ? engineLog(engineAddress) : undefined;
  return new Run(parseSettings(JSON.parse(settingsJson)), { log, holdings: readCheckpoint });
}

/** The host prints `${error}: ${error.stack}` for each failure, besides sending it to the engine. */
function hideStackTraces(): void {
  StepError.prototype.toString = (): string => ALREADY_REPORTED;
  const print = console.error;
  console.error = (...parts: unknown[]): void => {
    if (!String(parts[0]).startsWith(ALREADY_REPORTED)) print(...parts);
  };
}

function engineLog(address: string): Log {
  /* eslint-disable @typescript-eslint/no-require-imports -- only the provider's process needs them */
  const grpc = require("@grpc/grpc-js") as typeof import("@grpc/grpc-js");
  const { LogRequest, LogSeverity } =
    require("@pulumi/pulumi/proto/engine_pb") as typeof import("@pulumi/pulumi/proto/engine_pb");
  /* eslint-enable @typescript-eslint/no-require-imports */
  const engine = new grpc.Client(address, grpc.credentials.createInsecure());
  return (level, message, urn) => {
    const request = new LogRequest();
    request.setSeverity(level === "warning" ? LogSeverity.WARNING : LogSeverity.INFO);
    request.setMessage(message);
    request.setUrn(urn);
    request.setEphemeral(level === "progress");
    const bytes = Buffer.from(request.serializeBinary());
    const ignore = (): void => undefined;
    engine.makeUnaryRequest("/pulumirpc.Engine/Log", () => bytes, ignore, request, ignore);
  };
}
