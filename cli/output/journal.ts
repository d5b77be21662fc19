/** A long-running command's log: one line for each event, with its time. */
import type { About } from "../../provider/inspect";
import { printable, printableLines } from "./text";

export interface Details extends About {
  /** For a pool and its slots. */
  pool?: string;
}

export interface Entry extends Details {
  time: string;
  event: string;
  message: string;
}

export const asLine = ({ time, event, message }: Entry): string =>
  printable(`${time} ${event} ${message}`);

export const asJson = (entry: Entry): string => printableLines(JSON.stringify(entry));

export class Journal {
  /** The last thing said on each subject. */
  private readonly said = new Map<string, string>();

  constructor(private readonly out: (entry: Entry) => void) {}

  log(event: string, message: string, details?: Details): void {
    const time = new Date().toISOString().replace(/\.\d+/, "");
    this.out({ time, event, ...details, message });
  }

  /** Logs an event unless it is the last that was logged on this subject. */
  say(subject: string, event: string, text: string, details?: Details): void {
    if (this.last(subject) !== `${event} ${text}`) this.log(event, text, details);
    this.remember(subject, event, text);
  }

  remember(subject: string, event: string, text: string): void {
    this.said.set(subject, `${event} ${text}`);
  }

  last(subject: string): string | undefined {
    return this.said.get(subject);
  }

  forget(subject: string): void {
    this.said.delete(subject);
  }
}
