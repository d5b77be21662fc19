/** Bytes exchanged with a real worker, and gRPC that sends and serves them as they are. */
import { promisify } from "node:util";
import * as grpc from "@grpc/grpc-js";
import { exchanges } from "../fixtures/tensorflow/exchanges.json";

export interface Exchange {
  method: string;
  request: string;
  response?: string;
  error?: { code: number; details: string };
}

export const recorded: Record<keyof typeof exchanges, Exchange> = exchanges;

const toBytes = (base64: string) => Buffer.from(base64, "base64");
const toBase64 = (bytes: Buffer) => bytes.toString("base64");
const pathOf = (method: string) => `/tensorflow.WorkerService/${method}`;

/** Sends a recorded request, and returns the response in base64. */
export function send(address: string, { method, request }: Exchange, signal?: AbortSignal) {
  const client = new grpc.Client(address, grpc.credentials.createInsecure(), {
    "grpc.use_local_subchannel_pool": 1,
    "grpc.enable_http_proxy": 0,
  });
  return new Promise<string>((resolve, reject) => {
    const call = client.makeUnaryRequest(
      pathOf(method),
      toBytes,
      toBase64,
      request,
      (error, reply) => (error ? reject(error) : resolve(reply ?? "")),
    );
    signal?.addEventListener("abort", () => call.cancel());
  }).finally(() => client.close());
}

/** A server that answers only these very requests. Without any, it is not a worker at all. */
export async function replay(...script: Exchange[]) {
  const server = new grpc.Server();
  for (const method of new Set(script.map((exchange) => exchange.method))) {
    const answer: grpc.handleUnaryCall<Buffer, string> = (call, reply) => {
      const request = toBase64(call.request);
      const known = script.find((one) => one.method === method && one.request === request);
      reply(known ? null : { code: grpc.status.UNIMPLEMENTED, details: request }, known?.response);
    };
    server.register(pathOf(method), answer, toBytes, Buffer.from, "unary");
  }
  const bind = promisify(server.bindAsync.bind(server));
  const port = await bind("127.0.0.1:0", grpc.ServerCredentials.createInsecure());
  return { address: `127.0.0.1:${port}`, close: () => server.forceShutdown() };
}
