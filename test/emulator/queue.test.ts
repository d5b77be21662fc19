import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { PARENT, refused, useClient, VM, ZONE } from "./google-client";

describe("emulator: queued resources", () => {
  const api = useClient();
  const QUEUE = `v2/${PARENT}/queuedResources`;
  const request = (fields = {}, spec = {}) => ({
    tpu: { nodeSpec: [{ parent: PARENT, node: { ...VM, labels: { team: "a" } }, ...spec }] },
    ...fields,
  });
  const post = (id: string, body = request(), version = "v2") =>
    api.send("POST", `${version}/${PARENT}/queuedResources?queuedResourceId=${id}`, body);
  const states = () => api.emulator.queuedResources().map(({ state }) => state.state);
  const nodeStates = () => api.emulator.nodes().map(({ state }) => state);
  const activate = async (...args: Parameters<typeof post>) => {
    await post(...args);
    api.step(3);
    assert.equal(states().at(-1), "ACTIVE");
  };

  it("finishes its operation once queued, then provisions and activates", async () => {
    const { body } = await post("q");
    assert.deepEqual(states(), ["CREATING"]);
    api.step();
    const { response } = await api.get(`v2/${body.name}`);
    assert.equal(response.state.state, "WAITING_FOR_RESOURCES");
    api.step();
    assert.deepEqual([states(), nodeStates()], [["PROVISIONING"], ["CREATING"]]);
    api.step();
    assert.deepEqual([states(), nodeStates()], [["ACTIVE"], ["READY"]]);
  });

  it("names itself by project number, in its spec and on its slices", async () => {
    await activate("q", request({ spot: {} }, { multisliceParams: { nodeCount: 2 } }));
    const { spot, tpu } = await api.get(`${QUEUE}/q`);
    assert.deepEqual(spot, {});
    assert.match(tpu.nodeSpec[0].parent, /^projects\/\d{12}\//);
    const node = await api.get(`v2/${PARENT}/nodes/q-1`);
    assert.equal(node.queuedResource, `${tpu.nodeSpec[0].parent}/queuedResources/q`);
    assert.deepEqual([node.labels, node.multisliceNode], [{ team: "a" }, true]);
  });

  it("lets its node be updated but not stopped, and keeps its own spec", async () => {
    await activate("q");
    const node = `v2/${PARENT}/nodes/q`;
    await api.finish("PATCH", `${node}?updateMask=labels`, { labels: { team: "b" } });
    assert.deepEqual((await api.get(node)).labels, { team: "b" });
    assert.deepEqual((await api.get(`${QUEUE}/q`)).tpu.nodeSpec[0].node.labels, { team: "a" });
    await refused(api.send("POST", `${node}:stop`), "INVALID_ARGUMENT", /queued resource/);
  });

  it("grants capacity in order of arrival", async () => {
    api.emulator.setCapacity(ZONE, 0);
    await post("z");
    await post("a");
    api.step(10);
    assert.deepEqual(states(), ["WAITING_FOR_RESOURCES", "WAITING_FOR_RESOURCES"]);
    api.emulator.setCapacity(ZONE, 1);
    api.step();
    assert.deepEqual(states(), ["ACTIVE", "WAITING_FOR_RESOURCES"]);
    api.emulator.preempt("z");
    api.step(2);
    assert.deepEqual(states(), ["SUSPENDED", "ACTIVE"]);
  });

  it("waits for its window, and fails only if that closes while it waits", async () => {
    await post("later", request({ queueingPolicy: { validAfterDuration: "20s" } }));
    await activate("served", request({ queueingPolicy: { validUntilDuration: "10s" } }));
    api.emulator.setCapacity(ZONE, 1);
    await post("expired", request({ queueingPolicy: { validUntilDuration: "10s" } }));
    api.step(15);
    api.emulator.setCapacity(ZONE, undefined);
    assert.deepEqual(states(), ["WAITING_FOR_RESOURCES", "ACTIVE", "FAILED"]);
    api.step(3);
    assert.equal(states()[0], "ACTIVE");
  });

  it("is suspended by preemption, and holds its quota until deleted", async () => {
    api.emulator.setQuota(ZONE, 8);
    await activate("q");
    api.emulator.preempt(`${PARENT}/nodes/q`);
    assert.deepEqual(states(), ["SUSPENDING"]);
    api.step();
    const { state } = await api.get(`${QUEUE}/q`);
    assert.deepEqual(state, { state: "SUSPENDED", stateInitiator: "SERVICE" });
    assert.deepEqual(nodeStates(), []);
    await refused(post("next"), "RESOURCE_EXHAUSTED");
    await api.finish("DELETE", `${QUEUE}/q`);
    await activate("next");
  });

  it("is suspended by the deletion of its node", async () => {
    await activate("q");
    assert.equal((await api.finish("DELETE", `v2/${PARENT}/nodes/q`)).error, undefined);
    const { state } = await api.get(`${QUEUE}/q`);
    assert.deepEqual(state, { state: "SUSPENDED", stateInitiator: "USER" });
  });

  it("refuses deletion while provisioning, and without force while active", async () => {
    await post("q");
    api.step(2);
    const forced = `${QUEUE}/q?force=True`;
    assert.match((await api.finish("DELETE", forced)).error.message, /state is PROVISIONING/);
    assert.equal((await api.finish("DELETE", `${QUEUE}/q`)).error.code, 9);
    assert.equal((await api.finish("DELETE", forced)).error, undefined);
    assert.deepEqual([states(), nodeStates()], [[], []]);
  });

  it("fails from provisioning by way of SUSPENDING", async () => {
    await post("q");
    api.step(2);
    api.emulator.failQueued("q");
    assert.deepEqual(states(), ["SUSPENDING"]);
    api.step();
    assert.equal((await api.get(`${QUEUE}/q`)).state.failedData.error.code, 13);
    assert.deepEqual(nodeStates(), []);
  });

  it("answers a repeated requestId with the first operation", async () => {
    const id = `q&requestId=${randomUUID()}`;
    assert.equal((await post(id)).body.name, (await post(id)).body.name);
    await refused(post("q"), "ALREADY_EXISTS");
    await refused(post("r&requestId=1"), "INVALID_ARGUMENT", /UUID/);
  });

  it("offers flex-start in v2alpha1 only, and ends it on time", async () => {
    const flex = request({
      provisioningModel: "FLEX_START",
      runDuration: { maxRunDuration: "60s" },
    });
    await refused(post("q", flex), "INVALID_ARGUMENT", /Unknown name "provisioningModel"/);
    await activate("q", flex, "v2alpha1");
    assert.equal((await api.get(`${QUEUE}/q`)).runDuration, undefined);
    api.step(61);
    assert.deepEqual(states(), ["SUSPENDED"]);
  });

  it("resets only while active", async () => {
    await post("q");
    api.step();
    await refused(api.send("POST", `${QUEUE}/q:reset`), "FAILED_PRECONDITION");
    api.step(2);
    await api.ok("POST", `${QUEUE}/q:reset`);
    assert.deepEqual(nodeStates(), ["RESTARTING"]);
    api.step();
    assert.deepEqual(nodeStates(), ["READY"]);
  });

  it("refuses contradictions and impossible multislice", async () => {
    api.emulator.offerTypes(ZONE, ["v2-8"]);
    const node = { ...VM, acceleratorType: "v2-8" };
    for (const [body, message] of [
      [request({ spot: {}, guaranteed: {} }), /Only one of/],
      [request({ queueingPolicy: { validAfterDuration: "1s", validUntilDuration: "2s" } }), /one/],
      [request({}, { multisliceParams: { nodeCount: 1 } }), /nodeCount/],
      [request({}, { parent: "projects/other/locations/x" }), /parent/],
      [request({}, { node, multisliceParams: { nodeCount: 2 } }), /invalid argument/],
    ] as const) {
      await refused(post("q", body), "INVALID_ARGUMENT", message);
    }
  });

  it("stays in an edited state, and vanishes with its nodes", async () => {
    await post("q");
    api.step(2);
    api.emulator.edit("q", { state: "NOVEL" });
    api.step(5);
    assert.deepEqual(states(), ["NOVEL"]);
    api.emulator.remove("q");
    assert.deepEqual([states(), nodeStates()], [[], []]);
  });
});
