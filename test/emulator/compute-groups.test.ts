import assert from "node:assert/strict";
import { emulatorCommand } from "../../cli/commands/emulator";
import { BOOT, codeOf, FLEX, group, GROUPS, local, metadataOf, POLICIES } from "./compute-client";
import { refused, SPOT, TEMPLATES, useCompute } from "./compute-client";
import { PARENT, VM, ZONE } from "./google-client";

describe("emulator: Compute Engine slices", () => {
  const { api, done, parts, slice, states, statuses } = useCompute();
  const G = `${GROUPS}/g`;
  const NUMBERED = { baseInstanceName: "g-w-###[1]" };
  const post = (name: string, fields = {}) => api.send("POST", GROUPS, group(name, fields));
  const ranks = () => api.emulator.instances().map((one) => metadataOf(one)["agent-worker-number"]);
  const members = async () => (await api.ok("POST", `${G}/listManagedInstances`)).managedInstances;

  it("activates after its operation, with ranks that do not follow the names", async () => {
    await parts({ labels: { team: "a" } });
    await post("g", NUMBERED);
    assert.equal((await members())[0].id, undefined);
    api.step();
    assert.deepEqual([states(), statuses()], [["ACTIVATING"], ["STAGING", "STAGING"]]);
    api.step();
    assert.deepEqual([states(), ranks()], [["ACTIVE"], ["1", "0"]]);
    const first = await api.get(local((await members())[0].instance));
    const metadata = metadataOf(first);
    assert.equal(metadata["worker-network-endpoints"], "g-w-002,g-w-001");
    assert.match(metadata["created-by"], /^projects\/\d+\/zones\/.*\/instanceGroupManagers\/g$/);
    assert.deepEqual([metadata["accelerator-type"], first.labels], ["v6e-8", { team: "a" }]);
    assert.deepEqual(api.emulator.groups(), [await api.get(G)]);
  });

  for (const [workerRanks, expected] of [
    ["nameOrder", ["0", "1"]],
    ["hidden", [undefined, undefined]],
  ] as const) {
    it(`gives ranks as ${workerRanks}`, async () => {
      api.emulator.setReadings({ workerRanks });
      await slice({}, NUMBERED);
      assert.deepEqual(ranks(), expected);
    });
  }

  it("refuses some things at once and others in the operation", async () => {
    await refused(post("g"), 404, "notFound");
    await parts();
    await refused(post("g", { targetSizePolicy: {} }), 400, "invalid", /require BULK/);
    await refused(post("g", { resourcePolicies: { workloadPolicy: "p" } }), 400, "invalid");
    const { error } = await done("POST", GROUPS, group("g", { targetSize: 3 }));
    assert.match(error.errors[0].message, /Target size should be 2/);
    assert.deepEqual(states(), []);
    api.emulator.reset();
    await parts(SPOT);
    assert.equal(codeOf(await done("POST", GROUPS, group("g"))), "UNSUPPORTED_OPERATION");
    api.emulator.reset();
    await parts({}, "2x2x2");
    await refused(post("g"), 400, "invalid", /topology/);
    api.emulator.reset();
    await parts({ disks: [BOOT, { source: "data" }] });
    await refused(post("g"), 400, "invalid", /READ_WRITE/);
  });

  it("waits with its reasons, in one line with queued resources", async () => {
    api.emulator.setCapacity(ZONE, 0);
    api.emulator.setQuota(ZONE, 4);
    await slice();
    const check = async () => (await api.get(G)).status.bulkInstanceOperation.lastProgressCheck;
    const { errors } = (await check()).error;
    assert.deepEqual(
      errors.map(({ code }: any) => code),
      ["ZONE_RESOURCE_POOL_EXHAUSTED_WITH_DETAILS", "QUOTA_EXCEEDED"],
    );
    assert.deepEqual((await members())[0].lastAttempt.errors.errors, errors);
    api.emulator.setReadings({ waitErrors: "flat" });
    assert.deepEqual((await check()).errors, errors);

    api.emulator.setQuota(ZONE, undefined);
    const request = { tpu: { nodeSpec: [{ parent: PARENT, node: VM }] } };
    await api.ok("POST", `v2/${PARENT}/queuedResources?queuedResourceId=q`, request);
    api.step(2);
    await post("h");
    api.step(20_000);
    api.emulator.setCapacity(ZONE, 2);
    api.step();
    assert.deepEqual([states(), api.emulator.nodes().length], [["ACTIVE", "ACTIVATING"], 1]);
    await done("DELETE", G);
    api.step();
    assert.deepEqual(states(), ["ACTIVE"]);
  });

  it("cannot be preempted or shut down while it waits", async () => {
    api.emulator.setCapacity(ZONE, 0);
    await slice({}, NUMBERED);
    assert.throws(() => api.emulator.preempt("g"), /still waiting for a host/);
    assert.throws(() => api.emulator.shutDown("g-w-001"), /still waiting for a host/);
    assert.deepEqual(states(), ["ACTIVATING"]);
  });

  it("gives up its wait under sliceWait=fails", async () => {
    api.emulator.setReadings({ sliceWait: "fails" });
    api.emulator.setCapacity(ZONE, 0);
    await slice();
    await post("h");
    api.emulator.endRun("h");
    assert.deepEqual(states(), ["ACTIVATING", "FAILED"]);
    api.step(10_000);
    assert.deepEqual([states(), statuses()], [["FAILED", "FAILED"], []]);
  });

  it("stays FAILED until it is resized to 0 and back", async () => {
    await slice({}, NUMBERED);
    api.emulator.preempt("g-w-001");
    await done("POST", `${G}/resize?size=2`);
    assert.deepEqual([states(), statuses()], [["FAILED"], ["TERMINATED", "TERMINATED"]]);
    assert.ok(codeOf(await done("POST", `${G}/resize?size=1`)));
    await done("POST", `${G}/resize?size=0`);
    assert.deepEqual(states(), ["DEACTIVATING"]);
    await done("POST", `${G}/resize?size=2`);
    api.step();
    assert.deepEqual([states(), statuses()], [["ACTIVE"], ["RUNNING", "RUNNING"]]);
  });

  for (const [words, state, left] of [
    ["fail-slice g", "FAILED", ["RUNNING", "RUNNING"]],
    ["shut-down g-w-001", "FAILED", ["TERMINATED", "RUNNING"]],
    ["remove g-w-001", "FAILED", ["RUNNING"]],
    ["start-repair g", "REACTIVATING", ["REPAIRING", "REPAIRING"]],
    ["end-run g", "INCOMPLETE", []],
  ] as const) {
    it(`is ${state} after ${words}`, async () => {
      await slice({}, NUMBERED);
      const argv = [...words.split(" "), "--url", api.emulator.url];
      await emulatorCommand().parseAsync(argv, { from: "user" });
      api.step(5);
      assert.deepEqual([states(), statuses()], [[state], left]);
      const [{ stateDetails }] = (await api.get(G)).status.appliedAcceleratorTopologies;
      assert.equal(Boolean(stateDetails?.error), state === "FAILED");
    });
  }

  it("comes back from a repair the same or changed, and ends at its run limit", async () => {
    await slice(FLEX);
    const repair = () => {
      for (const repairing of [true, false]) api.emulator.setRepairing("g", repairing);
      return api.emulator.instances()[0]!;
    };
    const before = api.emulator.instances()[0]!;
    assert.deepEqual(repair(), before);
    api.emulator.setReadings({ afterRepair: "changed" });
    const after = repair();
    for (const key of ["metadata", "networkInterfaces", "resourceStatus"] as const)
      assert.notDeepEqual(after[key], before[key]);
    api.step(601);
    assert.deepEqual(
      [states(), statuses(), (await api.get(G)).targetSize],
      [["INCOMPLETE"], [], 0],
    );
  });

  it("takes changes only as the readings allow", async () => {
    await slice();
    const { selfLink, labelFingerprint } = api.emulator.instances()[0]!;
    const label = () => api.send("POST", `${local(selfLink)}/setLabels`, { labelFingerprint });
    const patch = async () =>
      api.send("PATCH", G, { description: "new", fingerprint: (await api.get(G)).fingerprint });
    assert.equal((await label()).status, 200);
    api.emulator.setReadings({ sliceLabels: "refused", emptyGroupUpdate: "allowed" });
    await refused(label(), 400, "badRequest");
    await refused(patch(), 400, "badRequest");
    api.emulator.endRun("g");
    await patch();
    api.step();
    assert.equal((await api.get(G)).description, "new");
    api.emulator.setReadings({ emptyGroupUpdate: "refused" });
    await refused(patch(), 400, "badRequest");
  });

  it("holds its template and policy until it is gone, with its VMs", async () => {
    await slice();
    const held = [`${TEMPLATES}/t`, `${POLICIES}/p`];
    for (const path of held)
      assert.equal(codeOf(await done("DELETE", path)), "RESOURCE_IN_USE_BY_ANOTHER_RESOURCE");
    await api.ok("DELETE", G);
    assert.deepEqual([states(), (await api.get(G)).currentActions.deleting], [["DEACTIVATING"], 2]);
    await refused(api.send("DELETE", G), 400, "resourceNotReady");
    api.step();
    for (const path of held) await done("DELETE", path);
    const { emulator } = api;
    const left = [emulator.templates(), emulator.resourcePolicies(), emulator.disks(), statuses()];
    assert.deepEqual(left.flat(), []);
  });

  it("replaces a lost VM in a group of single hosts", async () => {
    await parts();
    await api.ok("POST", GROUPS, {
      name: "g",
      instanceTemplate: group("g").instanceTemplate,
      targetSize: 2,
    });
    api.step(2);
    api.emulator.preempt(api.emulator.instances()[0]!.name);
    assert.deepEqual(statuses(), ["RUNNING", "STAGING"]);
  });
});
