import assert from "node:assert/strict";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { startEmulator } from "../../emulator";
import { codeOf, local, PROJECT, refused, useCompute, vm, VMS } from "./compute-client";
import { STEP_MS, ZONE } from "./google-client";

describe("emulator: Compute Engine as a service", () => {
  const { api, done, slice, states } = useCompute();
  const ALL = `${PROJECT}/aggregated/instances?returnPartialSuccess=true`;
  const post = (name: string, fields = {}) => api.send("POST", VMS, vm(name, fields));
  const names = (items: any[] = []) => items.map(({ name }) => name).join("");

  it("pages and filters its lists", async () => {
    assert.equal("items" in (await api.get(VMS)), false);
    await post("a", { labels: { team: "x" } });
    await post("b", { labels: { team: "y" } });
    await post("c");
    const first = await api.get(`${VMS}?maxResults=2`);
    const second = await api.get(`${VMS}?maxResults=2&pageToken=${first.nextPageToken}`);
    assert.deepEqual([names(first.items), names(second.items)], ["ab", "c"]);
    assert.equal(second.nextPageToken, undefined);
    assert.equal(names((await api.get(`${VMS}?orderBy=creationTimestamp desc`)).items), "cba");
    for (const [filter, expected] of Object.entries({
      "scheduling.onHostMaintenance = TERMINATE": "abc",
      "labels.team:*": "ab",
      '(labels.team != "x") (name = a OR name = b)': "b",
      "name eq '(a|c)'": "ac",
      "(name ne a) (labels.team eq .+)": "b",
    }))
      assert.equal(
        names((await api.get(`${VMS}?filter=${encodeURIComponent(filter)}`)).items),
        expected,
      );
    for (const query of [
      "maxResults=501",
      "filter=(name eq a) (name = b)",
      "filter=name",
      "filter=name=a&orderBy=name",
      "pageToken=x",
    ])
      await refused(api.send("GET", `${VMS}?${query}`), 400, "invalid");
  });

  it("aggregates by scope, and says which zones it could not reach", async () => {
    await post("a");
    api.emulator.fault({ kind: "repeat" });
    const { items } = await api.get(ALL);
    assert.equal(names(items[`zones/${ZONE}`].instances), "aa");
    assert.equal(items["zones/us-east5-b"].warning.code, "NO_RESULTS_ON_PAGE");
    api.emulator.setUnreachable([ZONE]);
    const partial = await api.get(ALL);
    assert.equal(partial.items[`zones/${ZONE}`].warning.code, "UNREACHABLE");
    assert.deepEqual(partial.unreachables, [`zones/${ZONE}`]);
    await refused(api.send("GET", VMS), 503, "backendError");
  });

  it("lets lists lag", async () => {
    api.emulator.setReadings({ lists: "lagging" });
    await done("POST", VMS, vm("a"));
    assert.equal(names((await api.get(VMS)).items), "");
    api.step(2);
    assert.equal(names((await api.get(VMS)).items), "a");
  });

  it("refuses in its own envelope", async () => {
    assert.equal((await fetch(`${api.emulator.url}/${VMS}`)).status, 401);
    await refused(api.send("GET", `${PROJECT}/zones/us-east5-q/instances`), 400, "invalid");
    await refused(api.send("GET", `${PROJECT}/global/firewalls`), 404, "notFound");
    api.emulator.fault({ kind: "status", status: 429 });
    await refused(post("a"), 429, "rateLimitExceeded");
    api.emulator.setCreateRate(1);
    await post("a");
    await refused(post("b"), 403, "rateLimitExceeded");
    api.emulator.setDisabledApis(["compute.googleapis.com"]);
    const { details } = await refused(api.send("GET", VMS), 403, "accessNotConfigured");
    assert.equal(details[0].reason, "SERVICE_DISABLED");
  });

  it("offers a new machine type in a new zone", async () => {
    const zone = `${PROJECT}/zones/mars-north1-a`;
    api.emulator.offerTypes("mars-north1-a", ["tpu8x-standard-4t"]);
    const [type] = (await api.get(`${zone}/machineTypes`)).items;
    assert.equal(type.accelerators[0].guestAcceleratorCount, 4);
    const operation = await done(
      "POST",
      `${zone}/instances`,
      vm("a", { machineType: type.selfLink }),
    );
    assert.equal(codeOf(operation), undefined);
  });

  it("loads a state file that has no compute key, and resumes a slice from one that has", async () => {
    const folder = mkdtempSync(join(tmpdir(), "emulator-"));
    const stateFile = join(folder, "state.json");
    const restart = async () => {
      await api.emulator.close();
      api.emulator = await startEmulator({ stateFile, operationMs: STEP_MS });
    };
    try {
      writeFileSync(stateFile, JSON.stringify({ ...api.emulator.state, compute: undefined }));
      await restart();
      await slice();
      await restart();
      assert.deepEqual(states(), ["ACTIVE"]);
    } finally {
      await api.emulator.close();
      rmSync(folder, { recursive: true });
    }
  });

  it("accepts what gcloud 588 was recorded sending", async () => {
    const lines = readFileSync(join(__dirname, "compute-gcloud.jsonl"), "utf8").trim().split("\n");
    const failed: string[] = [];
    let read: any;
    for (const { command, requests } of lines.map((line) => JSON.parse(line))) {
      for (const { method, path, body } of requests) {
        // The recorded fingerprints are those of another server.
        if (body?.labelFingerprint) body.labelFingerprint = read.labelFingerprint;
        if (body?.fingerprint)
          body.fingerprint = (path.includes("setTags") ? read.tags : read.metadata).fingerprint;
        read = await api.ok(method, path, body);
        if (read.kind !== "compute#operation") continue;
        api.step(2);
        if (codeOf(await api.ok("POST", `${local(read.selfLink)}/wait`))) failed.push(command);
      }
    }
    // Other groups of the recording still use these.
    assert.deepEqual(failed, [
      "gcloud compute instance-templates delete tpl-standard",
      "gcloud compute resource-policies delete slice-4x4",
    ]);
  });

  it("finds a machine type in every zone that answers", async () => {
    api.emulator.setUnreachable(["us-central1-ai1a"]);
    const filter = encodeURIComponent("name = tpu7x-standard-4t");
    const { items, unreachables } = await api.get(
      `${PROJECT}/aggregated/machineTypes?filter=${filter}`,
    );
    const found = Object.keys(items).filter((scope) => items[scope].machineTypes);
    assert.deepEqual([found, unreachables], [["zones/us-central1-c"], ["zones/us-central1-ai1a"]]);
  });

  it("shows the project's metadata", async () => {
    const items = async () => (await api.get(PROJECT)).commonInstanceMetadata.items;
    assert.equal(await items(), undefined);
    await api.ok("POST", "emulator/setProjectMetadata", { metadata: { "enable-oslogin": "TRUE" } });
    assert.deepEqual(await items(), [{ key: "enable-oslogin", value: "TRUE" }]);
  });
});
