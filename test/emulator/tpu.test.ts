import assert from "node:assert/strict";
import { PARENT, refused, STEP_MS, useClient, VM, ZONE } from "./google-client";

describe("emulator: TPU nodes", () => {
  const api = useClient();
  const NODES = `v2/${PARENT}/nodes`;
  const V1_NODES = "v1/projects/demo/locations/us-central1-b/nodes";
  const V1 = { acceleratorType: "v2-8", tensorflowVersion: "2.12.0" };
  const post = (id: string, fields = {}) =>
    api.send("POST", `${NODES}?nodeId=${id}`, { ...VM, ...fields });
  const create = (id: string, fields = {}) =>
    api.finish("POST", `${NODES}?nodeId=${id}`, { ...VM, ...fields });
  const states = () => api.emulator.nodes().map((node) => node.state);

  it("gives an operation its whole time after simulated maintenance", async () => {
    await create("a");
    await api.ok("POST", `v2alpha1/${PARENT}/nodes/a:simulateMaintenanceEvent`, {});
    api.step(0.5);
    await api.ok("POST", `${NODES}/a:stop`, {});
    api.step(0.5);
    assert.deepEqual(states(), ["STOPPING"]);
  });

  it("creates through an operation that lacks `done` until it ends", async () => {
    const { body: pending } = await post("a");
    assert.equal("done" in pending, false);
    assert.equal(pending.metadata.verb, "create");
    assert.equal(pending.metadata.target, `${PARENT}/nodes/a`);
    assert.deepEqual(states(), ["CREATING"]);
    api.step();
    const { operations } = await api.get(`v2/${PARENT}/operations`);
    assert.equal(operations[0].response.state, "READY");
    assert.equal(operations[0].response.health, undefined);
    assert.equal((await api.get(`${NODES}/a`)).health, "HEALTHY");
  });

  it("fills in defaults, expands names and drops false and empty values", async () => {
    const { response: node } = await create("a", {
      metadata: {},
      networkConfig: { network: "default", enableExternalIps: false },
      scheduling_config: { spot: false },
      serviceAccount: { scope: ["mine"] },
      dataDisks: [{ sourceDisk: "disk" }],
    });
    assert.deepEqual(node.networkConfig, {
      network: "projects/demo/global/networks/default",
      subnetwork: "projects/demo/regions/us-east5/subnetworks/default",
    });
    assert.equal("metadata" in node, false);
    assert.deepEqual(node.schedulingConfig, {});
    assert.deepEqual(node.acceleratorConfig, { type: "V6E", topology: "2x4" });
    assert.deepEqual(node.serviceAccount.scope, ["mine", "https://www.googleapis.com/auth/pubsub"]);
    assert.equal(node.dataDisks[0].mode, "READ_WRITE");
    assert.deepEqual(node.networkEndpoints[0].accessConfig, {});
  });

  for (const [zone, acceleratorType, hosts] of [
    ["us-east5-a", "v6e-8", 1],
    ["us-east5-a", "v6e-16", 4],
    ["us-west4-a", "v5litepod-8", 1],
    ["us-east5-a", "v5p-16", 2],
    ["us-central1-a", "v2-32", 4],
  ] as const) {
    it(`gives ${acceleratorType} ${hosts} endpoint(s)`, async () => {
      const path = `v2/projects/demo/locations/${zone}/nodes?nodeId=a`;
      const { response } = await api.finish("POST", path, { ...VM, acceleratorType });
      assert.equal(new Set(response.networkEndpoints.map((e: any) => e.ipAddress)).size, hosts);
    });
  }

  for (const [fields, message] of [
    [{ colour: "red" }, /Unknown name "colour"/],
    [{ autocheckpointEnabled: true }, /Unknown name "autocheckpointEnabled"/],
    [{ acceleratorType: "v4-8" }, /bad request.*not found in zone/],
    [{ runtimeVersion: "" }, /runtimeVersion/],
    [{ labels: { a: "1.5" } }, /invalid character '\.'/],
    [{ schedulingConfig: { spot: true, reserved: true } }, /Only one of/],
  ] as const) {
    it(`refuses ${JSON.stringify(fields)}`, async () => {
      await refused(post("a", fields), "INVALID_ARGUMENT", message);
      assert.deepEqual(states(), []);
    });
  }

  it("tells a name that is taken from a node that is busy", async () => {
    await post("a");
    await refused(post("a"), "ALREADY_EXISTS");
    await refused(api.send("DELETE", `${NODES}/a`), "ABORTED", /unable to queue/);
  });

  it("updates only what the mask names, replacing whole maps", async () => {
    await create("a", { labels: { old: "1" }, description: "kept" });
    const node = await api.get(`${NODES}/a`);
    const body = { ...node, labels: { new: "1" }, description: "lost" };
    body.networkConfig.enableExternalIps = true;
    const mask = "labels,network_config.enable_external_ips";
    const { response } = await api.finish("PATCH", `${NODES}/a?updateMask=${mask}`, body);
    assert.deepEqual([response.labels, response.description], [{ new: "1" }, "kept"]);
    assert.match(response.networkEndpoints[0].accessConfig.externalIp, /^198\./);
    await refused(api.send("PATCH", `${NODES}/a`, {}), "INVALID_ARGUMENT", /updateMask/);
    const fixed = api.send("PATCH", `${NODES}/a?updateMask=runtimeVersion`, {});
    await refused(fixed, "INVALID_ARGUMENT", /cannot be updated/);
  });

  it("stops, starts and deletes", async () => {
    await create("a");
    for (const [method, suffix, during, after] of [
      ["POST", ":stop", "STOPPING", "STOPPED"],
      ["POST", ":start", "STARTING", "READY"],
      ["DELETE", "", "DELETING", undefined],
    ] as const) {
      await api.ok(method, `${NODES}/a${suffix}`);
      assert.deepEqual(states(), [during]);
      api.step();
      assert.equal(states()[0], after);
    }
    await refused(api.send("GET", `${NODES}/a`), "NOT_FOUND", /was not found/);
  });

  it("will not stop a pod or restart a Spot node", async () => {
    await create("pod", { acceleratorType: "v6e-16" });
    await refused(api.send("POST", `${NODES}/pod:stop`), "INVALID_ARGUMENT", /pod nodes/);
    await create("spot", { schedulingConfig: { spot: true } });
    await api.finish("POST", `${NODES}/spot:stop`);
    await refused(api.send("POST", `${NODES}/spot:start`), "INVALID_ARGUMENT", /Spot/);
  });

  it("serves v1 nodes in v1's shape, and reimages them", async () => {
    await api.finish("POST", `${V1_NODES}?nodeId=a`, V1);
    const body = { tensorflowVersion: "2.13.0" };
    const { response } = await api.finish("POST", `${V1_NODES}/a:reimage`, body);
    assert.equal(response.tensorflowVersion, "2.13.0");
    assert.equal(response.network, "projects/demo/global/networks/default");
    assert.match(response.serviceAccount, /^\d{12}-compute@/);
    const asV2 = await api.get(`v2/${response.name}`);
    assert.deepEqual([asV2.apiVersion, asV2.tensorflowVersion], ["V1", undefined]);
    api.emulator.setV1Closed(true);
    await refused(api.send("POST", `${V1_NODES}?nodeId=b`, V1), "FAILED_PRECONDITION", /TPU VM/);
  });

  it("keeps a preempted node listed, and fails a create that it interrupts", async () => {
    const { body } = await post("a");
    api.emulator.preempt("a");
    api.step();
    assert.deepEqual(states(), ["PREEMPTED"]);
    assert.match((await api.get(`v2/${body.name}`)).error.message, /in state PREEMPTED/);
    await refused(api.send("PATCH", `${NODES}/a?updateMask=labels`, {}), "INVALID_ARGUMENT");
  });

  it("terminates a preemptible node after a day", async () => {
    await create("a", { schedulingConfig: { preemptible: true } });
    api.step(86_400);
    assert.deepEqual(states(), ["TERMINATED"]);
  });

  it("accepts a create in a full zone, then rolls it back", async () => {
    api.emulator.setCapacity(ZONE, 1);
    await post("a");
    const { body } = await post("b");
    assert.deepEqual(states(), ["CREATING", "CREATING"]);
    api.step();
    assert.deepEqual(states(), ["READY"]);
    assert.equal((await api.get(`v2/${body.name}`)).error.code, 8);
  });

  it("refuses at once beyond the quota", async () => {
    api.emulator.setQuota(ZONE, 12);
    await create("a");
    const error = await refused(post("b"), "RESOURCE_EXHAUSTED", /ForTPUAPI/);
    assert.match(error.details[0]["@type"], /QuotaFailure$/);
    assert.equal((await post("c", { acceleratorType: "v6e-4" })).status, 200);
  });

  it("limits creates across a project's zones until the window passes", async () => {
    api.emulator.setCreateRate(1, STEP_MS);
    await api.ok("POST", `${V1_NODES}?nodeId=a`, V1);
    await refused(post("b"), "RESOURCE_EXHAUSTED", /CreateNode requests per minute/);
    api.step();
    assert.equal((await post("b")).status, 200);
  });

  it("pages without skipping when nodes go between pages", async () => {
    for (const id of ["a", "b", "c"]) await post(id);
    const first = await api.get(`${NODES}?pageSize=2`);
    api.emulator.remove("a");
    const { nodes, ...rest } = await api.get(`${NODES}?pageToken=${first.nextPageToken}`);
    assert.deepEqual([nodes.map((node: any) => node.name), rest], [[`${PARENT}/nodes/c`], {}]);
  });

  it("lists across zones, and reports the unreachable ones", async () => {
    await post("a");
    await api.ok("POST", `${V1_NODES}?nodeId=b`, V1);
    const everywhere = "v2/projects/demo/locations/-/nodes";
    assert.equal((await api.get(everywhere)).nodes.length, 2);
    api.emulator.setUnreachable([ZONE]);
    assert.equal((await api.get(everywhere)).nodes.length, 1);
    assert.deepEqual(await api.get(NODES), { unreachable: [PARENT] });
  });

  it("finds a project by its number, and keeps projects apart", async () => {
    const { response } = await create("a");
    const number = response.serviceAccount.email.split("-")[0];
    assert.equal((await api.get(`${NODES.replace("demo", number)}/a`)).name, response.name);
    assert.deepEqual(await api.get(NODES.replace("demo", "other")), {});
  });

  it("merges outside edits, and leaves an edited state alone", async () => {
    await post("a", { labels: { keep: "1", drop: "1" } });
    api.emulator.edit("a", { labels: { drop: null, add: "2" }, state: "NOVEL" });
    api.step(5);
    const { labels, state } = await api.get(`${NODES}/a`);
    assert.deepEqual([labels, state], [{ keep: "1", add: "2" }, "NOVEL"]);
  });

  it("serves each zone's catalogue", async () => {
    const { locations } = await api.get("v2/projects/demo/locations");
    assert.ok(locations.some((location: any) => location.locationId === ZONE));
    const type = await api.get(`v2/${PARENT}/acceleratorTypes/v5p-16`);
    assert.deepEqual(type.acceleratorConfigs, [{ type: "V5P", topology: "2x2x2" }]);
    const v1 = await api.get(V1_NODES.replace("nodes", "acceleratorTypes"));
    assert.deepEqual(
      v1.acceleratorTypes.map((entry: any) => entry.type),
      ["v2-8", "v3-8"],
    );
    assert.ok((await api.get(`v2/${PARENT}/runtimeVersions`)).runtimeVersions.length > 0);
    assert.equal((await api.get(`v1/${PARENT}/tensorflowVersions/2.12.0`)).version, "2.12.0");
  });

  it("refuses zones without TPUs until types are offered there", async () => {
    const send = (zone: string) => api.send("POST", `v2/projects/p/locations/${zone}/nodes`, VM);
    await refused(send("asia-northeast1-a"), "INVALID_ARGUMENT", /not supported/);
    await refused(send("mars-north1-a"), "PERMISSION_DENIED");
    api.emulator.offerTypes("mars-north1-a", ["v6e-8"]);
    assert.equal((await send("mars-north1-a")).status, 200);
  });
});
