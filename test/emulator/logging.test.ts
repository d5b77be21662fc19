import assert from "node:assert/strict";
import { refused, useClient } from "./google-client";

describe("emulator: Cloud Logging", () => {
  const api = useClient();
  const pool = {
    machineSpec: { machineType: "n1-standard-4" },
    replicaCount: 1,
    containerSpec: { imageUri: "image" },
  };
  const create = async (displayName: string, project = "demo"): Promise<string> => {
    const jobs = `v1/projects/${project}/locations/us-central1/customJobs`;
    return (await api.ok("POST", jobs, { displayName, jobSpec: { workerPoolSpecs: [pool] } })).name;
  };
  const request = (fields: object) => ({ resourceNames: ["projects/demo"], ...fields });
  const list = (fields = {}) => api.ok("POST", "v2/entries:list", request(fields));
  const textsOf = ({ entries = [] }: any) => entries.map((entry: any) => entry.textPayload);
  const WORKER = 'resource.labels.task_name="workerpool0-0"';

  it("keeps a job's changes of state after it is deleted", async () => {
    const name = await create("a");
    await create("b");
    await create("c", "other");
    api.step();
    api.emulator.finishJob("a", "FAILED", { code: 3, message: "exit 1" });
    await api.ok("DELETE", `v1/${name}`);
    const id = name.split("/").at(-1);
    const reply = await list({ filter: `resource.type="ml_job" resource.labels.job_id="${id}"` });
    assert.deepEqual(textsOf(reply), [
      "Waiting for the job to be provisioned.",
      "Job is running.",
      "Job failed: exit 1",
    ]);
    assert.deepEqual(reply.entries[0].resource.labels, {
      job_id: id,
      task_name: "service",
      project_id: "demo",
    });
    assert.equal((await list()).entries.length, 5);
  });

  it("writes what it is told to", async () => {
    await create("a");
    const options = {
      task: "workerpool1-0",
      json: true,
      severity: "ERROR",
      timestamp: "2031-01-01T00:00:00Z",
    };
    await api.ok("POST", "emulator/logJob", { name: "a", message: "loss", options });
    const { jsonPayload, textPayload, severity, timestamp, resource } = (await list()).entries[1];
    assert.deepEqual([jsonPayload, textPayload], [{ message: "loss" }, undefined]);
    assert.deepEqual({ task: resource.labels.task_name, json: true, severity, timestamp }, options);
    assert.throws(() => api.emulator.logJob("a", "x", { timestamp: "noon" }), /timestamp/);
  });

  it("pages by time and then insertId, in either direction", async () => {
    await create("a");
    for (const text of "bcd") api.emulator.logJob("a", text);
    api.emulator.logJob("a", "a", { timestamp: "2030-01-01T01:00:00.000000001+01:00" });
    for (const [orderBy, expected] of [
      ["timestamp asc", "abcd"],
      ["timestamp desc", "dcba"],
    ]) {
      const query = { filter: WORKER, orderBy, pageSize: 3 };
      const first = await list(query);
      const pageToken = first.nextPageToken;
      const last = await list({ ...query, pageToken });
      assert.equal([...textsOf(first), ...textsOf(last)].join(""), expected);
      assert.equal(last.nextPageToken, undefined);
      await refused(
        api.send("POST", "v2/entries:list", request({ pageToken })),
        "INVALID_ARGUMENT",
        /token/,
      );
    }
  });

  it("resumes after an entry, comparing times to the nanosecond", async () => {
    await create("a");
    for (const text of "ab") api.emulator.logJob("a", text, { timestamp: "2031-01-01T00:00:00Z" });
    api.emulator.logJob("a", "c", { timestamp: "2031-01-01T00:00:00.000000001Z" });
    const [{ timestamp, insertId }] = (await list({ filter: WORKER })).entries;
    const after = `((timestamp="${timestamp}" AND insertId>"${insertId}") OR timestamp>"${timestamp}")`;
    assert.deepEqual(textsOf(await list({ filter: `${WORKER}\n${after}` })), ["b", "c"]);
    assert.deepEqual(textsOf(await list({ filter: `${WORKER} timestamp <= "${timestamp}"` })), [
      "a",
      "b",
    ]);
    assert.deepEqual(await list({ filter: 'resource.labels.zone>=""' }), {});
  });

  it("refuses what it does not understand", async () => {
    const filters = [
      'severity="ERROR"',
      "resource.type=ml_job",
      'insertId!="a"',
      'timestamp>"noon"',
      '(insertId="a"',
      'insertId="a" AND',
      "loss",
    ];
    const others = [
      { orderBy: "insertId" },
      { pageSize: -1 },
      { limit: 1 },
      { resourceNames: [] },
      { resourceNames: ["demo"] },
    ];
    for (const fields of [...filters.map((filter) => ({ filter })), ...others])
      await refused(api.send("POST", "v2/entries:list", request(fields)), "INVALID_ARGUMENT");
  });
});
