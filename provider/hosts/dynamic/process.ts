/** Fits the lifecycle into the process in which the engine runs dynamic providers. */
import { appendFileSync } from "node:fs";
import type { dynamic } from "@pulumi/pulumi";
import type { Kind } from "../../lifecycle/kind";
import { FORECAST_VARIABLE } from "../../run/forecast";
import { RESTORING_VARIABLE, Run } from "../../run/run";
import { parseSettings, SETTINGS_KEY } from "../../run/settings";
import { readHoldings } from "./checkpoint";
import { IGNORED, lifecycle, StepError } from "./resource-provider";
import { engineAddress, engineLog, hideStackTracesOf, passIgnoreChangesAs } from "./sdk-internals";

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
  const address = engineAddress();
  if (address) {
    // A killed engine would otherwise leave us creating things that nobody records.
    process.stdin.on("end", () => process.exit()).resume();
    hideStackTracesOf(StepError);
    passIgnoreChangesAs(IGNORED);
  }
  const log = address ? engineLog(address) : undefined;
  const file = process.env[FORECAST_VARIABLE];
  return new Run(parseSettings(JSON.parse(settingsJson)), {
    log,
    holdings: readHoldings,
    restoring: Boolean(process.env[RESTORING_VARIABLE]),
    onForecast: file ? (one): void => appendFileSync(file, `${JSON.stringify(one)}\n`) : undefined,
  });
}
