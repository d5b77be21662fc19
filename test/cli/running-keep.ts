import { keep, type KeepOptions } from "../../cli/commands/keep";
import type { Stack } from "../../cli/stack/stack";
import { until } from "../support/until";
import { Screen } from "./stand-in";

/** Starts keepers that end with their test, so that a failure leaves none polling the next one's emulator. */
export function useKeepers() {
  const stoppers: AbortController[] = [];
  afterEach(() => stoppers.splice(0).forEach((stopper) => stopper.abort()));
  return (stack: Stack, options: Omit<KeepOptions, "signal">) => {
    const [stopper, screen] = [new AbortController(), new Screen()];
    stoppers.push(stopper);
    const ended = keep(stack, { ...options, signal: stopper.signal }, screen);
    const logs = (pattern: RegExp) => until(() => pattern.test(screen.stdout));
    return { screen, ended, logs, stop: () => (stopper.abort(), ended) };
  };
}
