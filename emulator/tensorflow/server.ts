/** A fake TensorFlow worker: real gRPC on a loopback port of its own, under the shared fault rules. */
import { once } from "node:events";
import { type AddressInfo, createServer, type Socket } from "node:net";
import * as grpc from "@grpc/grpc-js";
import { takeFault } from "../faults";
import { logRequest, type Traffic } from "../traffic";
import { WorkerProcess } from "./process";
import { type Method, METHODS, readRequest, writeResponse } from "./wire";

export type WorkerState = "RUNNING" | "PAUSED" | "STOPPED";

type Reply = grpc.sendUnaryData<Buffer>;

const HOST = "127.0.0.1";
const GARBAGE = Buffer.from("<html>Gateway</html>");
const CODE_FOR_HTTP_STATUS: Record<number, grpc.status> = {
  400: grpc.status.INVALID_ARGUMENT,
  401: grpc.status.UNAUTHENTICATED,
  403: grpc.status.PERMISSION_DENIED,
  429: grpc.status.RESOURCE_EXHAUSTED,
  501: grpc.status.UNIMPLEMENTED,
  503: grpc.status.UNAVAILABLE,
};

const pathOf = (method: Method): string => `/tensorflow.WorkerService/${method}`;

export class FakeWorker {
  process: WorkerProcess;
  state: WorkerState = "RUNNING";
  private port = 0;
  private readonly held: (() => void)[] = [];
  private readonly sockets = new Set<Socket>();
  private readonly service = new grpc.Server();
  // The sockets are ours and not gRPC's, so that a fault can cut them and a stop is immediate.
  private readonly listener = createServer({ noDelay: true });

  constructor(
    private readonly task: number,
    private readonly traffic: Traffic,
  ) {
    this.process = new WorkerProcess(task);
    const asIs = (bytes: Buffer): Buffer => bytes;
    for (const method of METHODS) {
      const handle: grpc.handleUnaryCall<Buffer, Buffer> = ({ request }, reply) => {
        if (this.state !== "STOPPED") this.receive(method, request, reply);
      };
      this.service.register(pathOf(method), handle, asIs, asIs, "unary");
    }
    const injector = this.service.createConnectionInjector(grpc.ServerCredentials.createInsecure());
    this.listener.on("connection", (socket) => {
      this.sockets.add(socket.on("close", () => this.sockets.delete(socket)));
      injector.injectConnection(socket);
    });
  }

  get address(): string {
    return `${HOST}:${this.port}`;
  }

  async start(): Promise<this> {
    await once(this.listener.listen(0, HOST), "listening");
    this.port = (this.listener.address() as AddressInfo).port;
    return this;
  }

  /** A paused worker carries out what it was sent when it resumes, even if the caller has given up. */
  become(state: WorkerState): void {
    if (state === "STOPPED") {
      this.restart();
      this.listener.close();
    } else if (this.state === "STOPPED") {
      this.listener.listen(this.port, HOST);
    }
    this.state = state;
    if (state === "RUNNING") for (const resume of this.held.splice(0)) resume();
  }

  restart(): void {
    this.disconnect();
    this.held.length = 0;
    this.process = new WorkerProcess(this.task);
  }

  close(): void {
    this.become("STOPPED");
    this.service.forceShutdown();
  }

  private disconnect(): void {
    for (const socket of this.sockets) socket.destroy();
  }

  private receive(method: Method, bytes: Buffer, reply: Reply): void {
    const [path, body] = [pathOf(method), readRequest(method, bytes)];
    const fault = takeFault(this.traffic.faults, "POST", path);
    const entry = logRequest(this.traffic, {
      ...{ method: "POST", path, headers: { host: this.address } },
      ...{ body, fault: fault?.kind },
    });
    if (fault?.kind === "hang") return;
    if (fault?.kind === "refuse") return this.disconnect();
    if (fault?.kind === "operation") return reply({ code: fault.code, details: fault.message });
    if (fault?.kind === "status") {
      const code = CODE_FOR_HTTP_STATUS[fault.status] ?? grpc.status.INTERNAL;
      return reply({ code, details: fault.message ?? grpc.status[code] });
    }
    if (!body) return reply({ code: grpc.status.INTERNAL, details: "Unable to parse request" });

    const answer = (): void => {
      const response = this.process[method](body);
      Object.assign(entry, { status: 200, reply: response });
      if (fault?.kind === "drop") this.disconnect();
      else reply(null, fault?.kind === "garbage" ? GARBAGE : writeResponse(method, response));
    };
    if (this.state === "PAUSED") this.held.push(answer);
    else answer();
  }
}
