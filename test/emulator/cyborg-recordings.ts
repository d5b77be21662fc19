/** Reads exchanges recorded from real servers, and compares the emulator's replies with them. */
import { readFileSync } from "node:fs";
import { join } from "node:path";

export interface Exchange {
  name: string;
  method: string;
  path: string;
  headers: Record<string, string>;
  body?: unknown;
  status: number;
  /** The microversion that the server echoed. */
  version?: string;
  /** The placeholder of the token that the server issued. */
  token?: string;
  reply: any;
}

export interface Answer {
  status: number;
  headers: Headers;
  body: any;
}

const ID = /[0-9a-f]{8}(?:-?[0-9a-f]{4}){3}-?[0-9a-f]{12}/g;
const WHOLE_ID = new RegExp(`^${ID.source}$`);

export function recording(file: string): Exchange[] {
  const lines = readFileSync(join(__dirname, "../fixtures", file), "utf8").trim();
  return lines.split("\n").map((line) => JSON.parse(line));
}

/** Two servers choose different ids. Each recorded one is tied to ours when first seen. */
export class Replay {
  /** Recorded ids and `<placeholders>`, and what stands for each here. */
  readonly ours = new Map<string, string>();

  constructor(private readonly baseUrl: string) {}

  async send({ method, path, headers, body }: Exchange): Promise<Answer> {
    const response = await fetch(this.baseUrl + this.translate(path), {
      method,
      headers: { "content-type": "application/json", ...this.translate(headers) },
      body: typeof body === "object" ? JSON.stringify(this.translate(body)) : (body as string),
    });
    const text = await response.text();
    return { status: response.status, headers: response.headers, body: JSON.parse(text || "null") };
  }

  learn(recorded: unknown, actual: any): void {
    if (typeof recorded === "object" && recorded !== null) {
      for (const [key, inner] of Object.entries(recorded)) this.learn(inner, actual?.[key]);
    } else if (WHOLE_ID.test(String(recorded)) && WHOLE_ID.test(actual)) {
      const known = this.ours.has(String(recorded)) || [...this.ours.values()].includes(actual);
      if (!known) this.ours.set(String(recorded), actual);
    }
  }

  translate<T>(recorded: T): T {
    const swap = (text: string): string => this.ours.get(text) ?? text;
    return JSON.parse(
      JSON.stringify(recorded)
        .replace(ID, swap)
        .replace(/<[\w-]+>/g, swap),
    );
  }
}

/** A body without what no two servers share: the digits of its times, its origin, and its traces. */
export function comparable(body: unknown): unknown {
  return JSON.parse(JSON.stringify(body), (key, value) => {
    if (typeof value !== "string") return value;
    if (key.endsWith("_at")) return value.replace(/\d/g, "0");
    if (key === "href" || key === "url") return value.replace(/^http:\/\/[^/]+(\/identity)?/, "");
    return key === "error_message"
      ? value.replace(/\\n.*", "debuginfo"/, '…", "debuginfo"')
      : value;
  });
}
