import * as grpc from "@grpc/grpc-js";
import { ResourceProviderService } from "@pulumi/pulumi/proto/provider_grpc_pb";
import type { Provider } from "./provider";
import { Resources } from "./resources";
import { asStatus } from "./wire";

type Handler = (request: unknown) => unknown;

const ON_PROVIDER = [
  ...["getPluginInfo", "getSchema", "checkConfig", "diffConfig"],
  ...["configure", "invoke", "cancel"],
];
const ON_RESOURCES = ["check", "diff", "create", "read", "update", "delete"];

function handlers(target: object, names: string[]): grpc.UntypedServiceImplementation {
  const handle =
    (name: string): grpc.handleUnaryCall<unknown, unknown> =>
    async ({ request }, reply) => {
      try {
        reply(null, await (target as Record<string, Handler>)[name]?.(request));
      } catch (error) {
        reply(asStatus(error));
      }
    };
  return Object.fromEntries(names.map((name) => [name, handle(name)]));
}

/** Serves the provider protocol on a loopback port. The calls that are left out answer UNIMPLEMENTED. */
export function serve(provider: Provider): Promise<{ port: number; server: grpc.Server }> {
  const server = new grpc.Server({ "grpc.max_receive_message_length": -1 });
  server.addService(ResourceProviderService as unknown as grpc.ServiceDefinition, {
    ...handlers(provider, ON_PROVIDER),
    ...handlers(new Resources(provider), ON_RESOURCES),
  });
  return new Promise((resolve, reject) =>
    server.bindAsync("127.0.0.1:0", grpc.ServerCredentials.createInsecure(), (error, port) =>
      error ? reject(error) : resolve({ port, server }),
    ),
  );
}
