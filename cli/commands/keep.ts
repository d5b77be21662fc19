/** `keep`: tends a stack's TPUs, logs what happens, and runs the user's command for each event. */
import { SECOND } from "../../provider/inspect";
import { COMMAND_EVENT } from "../keep/events";
import { Handlers } from "../keep/handlers";
import { Keeper, type KeeperOptions } from "../keep/keeper";
import { asJson, asLine, Journal } from "../output/journal";
import type { Stack, Terminal } from "../stack/stack";

export interface KeepOptions extends KeeperOptions {
  json?: boolean;
  /** Shell text. */
  onEvent?: string;
  /** The events that it is run for. By default, all. */
  events?: string[];
}

/** Time for a command to pass on that `keep` has stopped. */
const LAST_WORDS = 3 * SECOND;

export async function keep(
  stack: Stack,
  options: KeepOptions,
  terminal: Terminal,
): Promise<number> {
  const { json, onEvent, events, once, wait, signal } = options;
  if (events && !onEvent)
    throw new Error("--events chooses when to run a command. Give that with --on-event.");
  const handlers = onEvent
    ? new Handlers(onEvent, (text) => journal.log(COMMAND_EVENT, text))
    : undefined;
  const journal: Journal = new Journal((entry) => {
    terminal.out((json ? asJson : asLine)(entry));
    if (entry.event !== COMMAND_EVENT && (events?.includes(entry.event) ?? true))
      handlers?.handle(entry);
  });
  try {
    return await new Keeper(stack, options, journal).run();
  } finally {
    await (once ? handlers?.finish(wait, signal) : handlers?.finish(LAST_WORDS));
  }
}
