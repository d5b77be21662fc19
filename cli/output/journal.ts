/** A long-running command's log: one line for each event, with its time. */
import { printable } from "./text";

export class Journal {
  /** The last thing said on each subject. */
  private readonly said = new Map<string, string>();

  constructor(private readonly out: (line: string) => void) {}

  log(event: string, text: string): void {
    const time = new Date().toISOString().replace(/\.\d+/, "");
    this.out(printable(`${time} ${event} ${text}`));
  }

  /** Logs an event unless it is the last that was logged on this subject. */
  say(subject: string, event: string, text: string): void {
    if (this.last(subject) !== `${event} ${text}`) this.log(event, text);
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
