/** A bare client for the emulator's Google services, on a clock that tests move by hand. */
import assert from "node:assert/strict";
import { mock } from "node:test";
import { type Emulator, type EmulatorOptions, startEmulator } from "../../emulator";

export const STEP_MS = 1000;
export const ZONE = "us-east5-a";
export const PARENT = `projects/demo/locations/${ZONE}`;
export const VM = { acceleratorType: "v6e-8", runtimeVersion: "v2-alpha-tpuv6e" };

export interface Reply {
  status: number;
  body: any;
}

export class Client {
  emulator!: Emulator;
  now = 0;

  fetch(method: string, path: string, body?: unknown): Promise<Response> {
    return fetch(`${this.emulator.url}/${path}`, {
      method,
      headers: { authorization: `Bearer ${this.emulator.token}` },
      body: body === undefined ? undefined : JSON.stringify(body),
      redirect: "manual",
    });
  }

  async send(method: string, path: string, body?: unknown): Promise<Reply> {
    const response = await this.fetch(method, path, body);
    return { status: response.status, body: await response.json() };
  }

  async ok(method: string, path: string, body?: unknown): Promise<any> {
    const reply = await this.send(method, path, body);
    assert.equal(reply.status, 200, JSON.stringify(reply.body));
    return reply.body;
  }

  get(path: string): Promise<any> {
    return this.ok("GET", path);
  }

  /** Starts an operation, lets one step pass, and returns the finished operation. */
  async finish(method: string, path: string, body?: unknown): Promise<any> {
    const { name } = await this.ok(method, path, body);
    this.step();
    const operation = await this.get(`v2/${name}`);
    assert.equal(operation.done, true);
    return operation;
  }

  step(count = 1): void {
    this.now += count * STEP_MS;
  }
}

/** Gives each test of the enclosing suite a fresh emulator and a stopped clock. */
export function useClient(options: EmulatorOptions = {}): Client {
  const client = new Client();
  beforeEach(async () => {
    client.now = Date.UTC(2030, 0, 1);
    mock.method(Date, "now", () => client.now);
    client.emulator = await startEmulator({ operationMs: STEP_MS, ...options });
  });
  afterEach(async () => {
    mock.reset();
    await client.emulator.close();
  });
  return client;
}

export async function refused(reply: Promise<Reply>, code: string, message = /./): Promise<any> {
  const { status, body } = await reply;
  assert.equal(body.error?.status, code, JSON.stringify(body));
  assert.equal(body.error.code, status);
  assert.match(body.error.message, message);
  return body.error;
}
