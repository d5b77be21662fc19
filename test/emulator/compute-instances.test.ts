import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { BOOT, codeOf, FLEX, LINK, local, machine, metadataOf, PROJECT } from "./compute-client";
import { refused, scheduling, SPOT, useCompute, vm, VMS, WAITS } from "./compute-client";
import { PARENT, VM, ZONE } from "./google-client";

describe("emulator: Compute Engine instances", () => {
  const { api, done, statuses } = useCompute();
  const post = (name: string, fields = {}) => api.send("POST", VMS, vm(name, fields));
  const make = (name: string, fields = {}) => done("POST", VMS, vm(name, fields));
  const A = `${VMS}/a`;

  it("stages, runs, and reads back filled in", async () => {
    await post("a", { serviceAccounts: [{ email: "default" }] });
    await refused(api.send("DELETE", A), 400, "resourceNotReady", /is not ready/);
    await refused(post("a"), 409, "alreadyExists");
    api.step();
    const read = await api.get(A);
    assert.deepEqual([read.status, read.scheduling.provisioningModel], ["RUNNING", "STANDARD"]);
    const [nic] = read.networkInterfaces;
    assert.equal(nic.subnetwork, `${LINK}/regions/us-east5/subnetworks/default`);
    assert.ok(nic.networkIP && nic.accessConfigs[0].natIP);
    assert.equal(read.disks[0].initializeParams, undefined);
    assert.match(read.serviceAccounts[0].email, /^\d{12}-compute@/);
    assert.equal(metadataOf(read)["accelerator-type"], "v6e-4");
    assert.deepEqual(api.emulator.instances(), [read]);
    await refused(api.send("POST", `${A}/stop`), 400, "badRequest");
  });

  it("refuses what a TPU VM cannot be", async () => {
    const reservationAffinity = {
      consumeReservationType: "SPECIFIC_RESERVATION",
      key: "compute.googleapis.com/reservation-name",
      values: ["r"],
    };
    const diskType = `zones/${ZONE}/diskTypes/pd-balanced`;
    const cases: [object, RegExp][] = [
      [{ colour: "red" }, /Unknown name "colour"/],
      [{ machineType: "ct6e-standard-4t" }, /malformed/],
      [machine("tpu7x-standard-4t"), /does not exist in zone/],
      [machine("ct6e-standard-8t"), /threadsPerCore/],
      [{ scheduling: {} }, /TERMINATE/],
      [scheduling({ ...FLEX.scheduling, maxRunDuration: { seconds: 599 } }), /600 to 604800/],
      [{ ...FLEX, params: { requestValidForDuration: { seconds: 89 } } }, /90 to 7200/],
      [{ reservationAffinity }, /cannot use a TPU reservation/],
      [{ disks: [{ ...BOOT, initializeParams: { ...BOOT.initializeParams, diskType } }] }, /pd-/],
      [{ resourcePolicies: ["regions/us-east5/resourcePolicies/p"] }, /must have one of/],
      [{ labels: { Team: "a" } }, /label key/],
    ];
    for (const [fields, text] of cases) await refused(post("a", fields), 400, "invalid", text);
    await refused(post("a", machine("ct5lp-hightpu-1t")), 403, "forbidden");
    api.emulator.setReadings({ standardReservation: "allowed" });
    assert.equal((await post("a", { reservationAffinity })).status, 200);
    api.emulator.setReadings({ defaultBootDisk: "refused" });
    await refused(post("b"), 400, "invalid", /diskType/);
  });

  it("guards each change with its fingerprint, and replaces the whole set", async () => {
    await make("a");
    const { labelFingerprint, metadata, tags } = await api.get(A);
    const labels = (team: string) => ({ labelFingerprint, labels: { team } });
    await api.ok("POST", `${A}/setLabels`, labels("a"));
    assert.equal(codeOf(await done("POST", `${A}/setLabels`, labels("b"))), "CONDITION_NOT_MET");
    await refused(api.send("POST", `${A}/setLabels`, labels("c")), 412, "conditionNotMet");
    await refused(api.send("POST", `${A}/setTags`, { items: ["x"] }), 412, "conditionNotMet");
    await done("POST", `${A}/setTags`, { ...tags, items: ["x"] });
    await done("POST", `${A}/setMetadata`, { ...metadata, items: [{ key: "k", value: "v" }] });
    const read = await api.get(A);
    assert.deepEqual([read.labels, read.tags.items], [{ team: "a" }, ["x"]]);
    assert.deepEqual(metadataOf(read), { k: "v" });
  });

  it("updates only what can change, and honours deletion protection", async () => {
    await make("a");
    const read = await api.get(A);
    await refused(api.send("PUT", A, { ...read, ...SPOT }), 400, "invalid", /scheduling/);
    await done("PUT", A, { ...read, description: "new", deletionProtection: true });
    await refused(api.send("PUT", A, read), 412, "conditionNotMet");
    assert.equal((await api.get(A)).description, "new");
    await refused(api.send("DELETE", A), 400, "invalid", /protected/);
    await done("POST", `${A}/setDeletionProtection?deletionProtection=false`);
    await done("DELETE", A);
    await refused(api.send("GET", A), 404, "notFound");
    assert.deepEqual(api.emulator.disks(), []);
  });

  it("gives a writable disk to one VM, and leaves a boot disk without autoDelete", async () => {
    const data = { source: `zones/${ZONE}/disks/data`, deviceName: "data" };
    await make("a", { disks: [{ ...BOOT, autoDelete: undefined }, data] });
    await make("b");
    const attach = () => api.send("POST", `${VMS}/b/attachDisk`, data);
    await refused(attach(), 400, "resourceInUseByAnotherResource");
    await done("POST", `${A}/detachDisk?deviceName=data`);
    await attach();
    await done("DELETE", A);
    assert.equal((await api.get(`${VMS}/b`)).disks[1].deviceName, "data");
    assert.equal((await api.get(`${PROJECT}/zones/${ZONE}/disks/a`)).users, undefined);
    await refused(post("a"), 409, "alreadyExists", /disks\/a/);
  });

  it("fails in its operation without capacity or quota, and vanishes", async () => {
    api.emulator.setCapacity(ZONE, 1);
    await api.ok("POST", `v2/${PARENT}/nodes?nodeId=n`, VM);
    const { body } = await post("a", SPOT);
    assert.deepEqual(statuses(), ["STAGING"]);
    api.step();
    const operation = await api.get(local(body.selfLink));
    assert.match(codeOf(operation), /^ZONE_RESOURCE_POOL_EXHAUSTED/);
    assert.deepEqual([operation.httpErrorStatusCode, statuses()], [503, []]);
    api.emulator.remove("n");
    api.emulator.setQuota(ZONE, 3);
    assert.equal(codeOf(await make("a")), "QUOTA_EXCEEDED");
    await make("a", machine("ct6e-standard-1t"));
    api.emulator.setQuota(ZONE, undefined);
    assert.equal((await api.finish("POST", `v2/${PARENT}/nodes?nodeId=n`, VM)).error.code, 8);
  });

  it("waits with flex-start until it is granted, cancelled or expired", async () => {
    api.emulator.setCapacity(ZONE, 0);
    const links = [];
    for (const name of "abcd") links.push(local((await post(name, WAITS)).body.selfLink));
    await done("DELETE", A);
    api.emulator.setCapacity(ZONE, 1);
    assert.deepEqual(statuses(), ["STAGING", "PENDING", "PENDING"]);
    api.emulator.setReadings({ flexExpiry: "opaque" });
    api.emulator.endRun("c");
    api.emulator.setReadings({ flexExpiry: "stockOut" });
    api.step(90);
    assert.deepEqual((await Promise.all(links.map((link) => api.get(link)))).map(codeOf), [
      "OPERATION_CANCELED_BY_USER",
      undefined,
      "INTERNAL_ERROR",
      "ZONE_RESOURCE_POOL_EXHAUSTED_WITH_DETAILS",
    ]);
    const { scheduling } = await api.get(`${VMS}/b`);
    assert.deepEqual(scheduling.maxRunDuration, { seconds: "600", nanos: 0 });
    api.step(600);
    assert.deepEqual(statuses(), []);
  });

  it("leaves an operation behind when it is preempted", async () => {
    const { targetId } = await make("a", SPOT);
    await make("b");
    api.emulator.preempt("a");
    api.emulator.setRepairing("instances/b", true);
    assert.deepEqual(statuses(), ["REPAIRING"]);
    const { items } = await api.get(
      `${PROJECT}/zones/${ZONE}/operations?filter=targetId=${targetId}`,
    );
    const types = items.map(({ operationType }: any) => operationType);
    assert.deepEqual(types, ["insert", "compute.instances.preempted"]);
  });

  it("stops at its run limit if it asked to, and is taken by maintenance if preemptible", async () => {
    await make(
      "a",
      scheduling({ instanceTerminationAction: "STOP", maxRunDuration: { seconds: 600 } }),
    );
    await make("b", scheduling({ preemptible: true, automaticRestart: false }));
    await api.ok("POST", `${VMS}/b/simulateMaintenanceEvent`);
    api.step(601);
    assert.deepEqual(statuses(), ["TERMINATED", "TERMINATED"]);
  });

  it("never shares an external address with a TPU node", async () => {
    await make("a");
    const networkConfig = { enableExternalIps: true };
    const { response } = await api.finish("POST", `v2/${PARENT}/nodes?nodeId=n`, {
      ...VM,
      networkConfig,
    });
    const { externalIp } = response.networkEndpoints[0].accessConfig;
    assert.ok(externalIp);
    assert.notEqual((await api.get(A)).networkInterfaces[0].accessConfigs[0].natIP, externalIp);
  });

  it("replays a requestId, and holds a wait until the operation is done", async () => {
    const path = `${VMS}?requestId=${randomUUID()}`;
    const first = await api.ok("POST", path, vm("a"));
    const waited = api.ok("POST", `${local(first.selfLink)}/wait`);
    assert.deepEqual(await api.ok("POST", path, vm("a")), first);
    api.step();
    assert.equal((await waited).status, "DONE");
    api.emulator.setReadings({ requestIdReplay: "conflict" });
    await refused(api.send("POST", path, vm("a")), 409, "alreadyExists");
  });

  it("leaves a write undone when a fault fails its operation", async () => {
    const { selfLink } = await make("a");
    api.emulator.fault({ kind: "operation", code: 8 });
    await api.ok("POST", `${local(selfLink)}/wait`);
    assert.equal(codeOf(await make("b", WAITS)), "ZONE_RESOURCE_POOL_EXHAUSTED");
    api.emulator.fault({ kind: "operation" });
    assert.equal(codeOf(await done("DELETE", A)), "INTERNAL_ERROR");
    assert.deepEqual(statuses(), ["RUNNING"]);
  });
});
