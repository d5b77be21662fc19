import assert from "node:assert/strict";
import { type Emulator, startEmulator } from "../../emulator";
import { comparable, type Exchange, recording, Replay } from "./cyborg-recordings";

/** Audit ids are random, and Keystone lists roles in no fixed order. */
function settled(body: any): any {
  if (!body.token) return body;
  const { audit_ids, roles } = body.token;
  const sorted = roles?.toSorted((a: any, b: any) => a.name.localeCompare(b.name));
  return { token: { ...body.token, audit_ids: audit_ids.length, roles: sorted } };
}

/** The recorded cloud served its internal endpoint on a port of its own. */
function withOneAddress(exchange: Exchange): Exchange {
  return JSON.parse(JSON.stringify(exchange).replaceAll(":26666/v2", ":26666/accelerator/v2"));
}

describe("the Keystone emulator", () => {
  let emulator: Emulator;
  before(async () => (emulator = await startEmulator()));
  after(() => emulator.close());

  it("refuses a body that is not JSON, in its own envelope", async () => {
    const reply = await fetch(`${emulator.url}/identity/v3/auth/tokens`, {
      method: "POST",
      body: "{",
    });
    assert.deepEqual(
      [reply.status, ((await reply.json()) as any).error.title],
      [400, "Bad Request"],
    );
  });

  it("answers as Keystone 22 was recorded to", async () => {
    const cloud = emulator.state.openstack;
    cloud.applicationCredentials[0]!.projectId = cloud.projects[1]!.id;
    const replay = new Replay(`${emulator.url}/identity`);
    replay.ours.set("<secret>", "emulator-secret");

    for (const exchange of recording("keystone/22.jsonl").map(withOneAddress)) {
      const { name, status, token, reply } = exchange;
      replay.ours.set("<password>", name.includes("wrong") ? "wrong" : "emulator-password");
      const credential = reply.token?.application_credential?.id;
      if (credential) replay.ours.set(credential, cloud.applicationCredentials[0]!.id);

      const answer = await replay.send(exchange);
      if (token) replay.ours.set(token, answer.headers.get("x-subject-token")!);
      replay.learn(settled(reply), settled(answer.body));
      assert.deepEqual(
        { name, status: answer.status, body: comparable(settled(answer.body)) },
        { name, status, body: comparable(replay.translate(settled(reply))) },
      );
    }
  });
});
