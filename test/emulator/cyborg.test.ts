import assert from "node:assert/strict";
import { type CyborgRelease, type Emulator, startEmulator } from "../../emulator";
import { comparable, recording, Replay } from "./cyborg-recordings";

const RELEASES: CyborgRelease[] = ["11", "16.0.1", "master"];

async function tokenFor(emulator: Emulator, name: string, scope?: object): Promise<string> {
  const user = { name, domain: { name: "Default" }, password: "emulator-password" };
  const response = await fetch(`${emulator.url}/identity/v3/auth/tokens`, {
    method: "POST",
    body: JSON.stringify({
      auth: { identity: { methods: ["password"], password: { user } }, scope },
    }),
  });
  return response.headers.get("x-subject-token")!;
}

/** Gives the emulator the users, and the opinions of Nova and Glance, that the recorded cloud had. */
async function stage(emulator: Emulator): Promise<Replay> {
  const cloud = emulator.state.openstack;
  const [demo, , service] = cloud.projects.map(({ id }) => id);
  const password = "emulator-password";
  cloud.users.push(
    { id: "reader", name: "reader", password, roles: { [demo!]: ["reader"] } },
    { id: "other", name: "other", password, roles: { [service!]: ["member", "reader"] } },
  );
  cloud.faultyImages.push("bad33333-3333-4333-8333-333333333333");
  cloud.missingImages.push("dead3333-3333-4333-8333-333333333333");
  cloud.unknownInstances.push("dead4444-4444-4444-8444-000000000011");

  const project = (name: string) => ({ project: { name, domain: { name: "Default" } } });
  const replay = new Replay(`${emulator.url}/accelerator`);
  for (const [placeholder, user, scope] of [
    ["admin", "admin", project("admin")],
    ["system", "admin", { system: { all: true } }],
    ["unscoped", "admin", undefined],
    ["member", "alice", project("demo")],
    ["reader", "reader", project("demo")],
    ["other-member", "other", project("service")],
    ["service", "nova", project("service")],
  ] as const) {
    replay.ours.set(`<${placeholder}-token>`, await tokenFor(emulator, user, scope));
  }
  return replay;
}

describe("the Cyborg emulator", () => {
  for (const release of RELEASES) {
    it(`answers as release ${release} was recorded to`, async () => {
      const emulator = await startEmulator({ cyborgRelease: release, operationMs: 3_600_000 });
      try {
        const replay = await stage(emulator);
        for (const exchange of recording(`cyborg/${release}.jsonl`)) {
          const { name, status, version, reply } = exchange;
          const answer = await replay.send(exchange);
          replay.learn(reply, answer.body);
          const echo = version && answer.headers.get("openstack-api-version");
          assert.deepEqual(
            { name, status: answer.status, version: echo, body: comparable(answer.body) },
            { name, status, version, body: comparable(replay.translate(reply)) },
          );
          // The recorder bound this request twice, and left out the unbind in between.
          if (name === "arq bind: member with project_id" && status === 202) {
            const [uuid] = Object.keys(exchange.body as object);
            const body = { [uuid!]: [{ op: "remove", path: "/instance_uuid" }] };
            await replay.send({ ...exchange, body });
          }
        }
      } finally {
        await emulator.close();
      }
    });
  }
});
