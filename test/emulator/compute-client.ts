/** Bodies and shorthands for the tests of the emulator's Compute Engine. */
import assert from "node:assert/strict";
import { type Client, type Reply, useClient, ZONE } from "./google-client";

export const PROJECT = "compute/v1/projects/demo";
export const LINK = `https://www.googleapis.com/${PROJECT}`;
export const VMS = `${PROJECT}/zones/${ZONE}/instances`;
export const GROUPS = `${PROJECT}/zones/${ZONE}/instanceGroupManagers`;
export const TEMPLATES = `${PROJECT}/global/instanceTemplates`;
export const POLICIES = `${PROJECT}/regions/us-east5/resourcePolicies`;

export const BOOT = {
  boot: true,
  autoDelete: true,
  initializeParams: { sourceImage: "projects/images/global/images/family/tpu" },
};

export const scheduling = (fields: object) => ({
  scheduling: { onHostMaintenance: "TERMINATE", ...fields },
});
export const SPOT = scheduling({ provisioningModel: "SPOT", instanceTerminationAction: "DELETE" });
export const FLEX = scheduling({
  provisioningModel: "FLEX_START",
  instanceTerminationAction: "DELETE",
  maxRunDuration: { seconds: 600 },
});
export const WAITS = { ...FLEX, params: { requestValidForDuration: { seconds: "90" } } };

const properties = (fields: object) => ({
  machineType: "ct6e-standard-4t",
  disks: [BOOT],
  networkInterfaces: [{ accessConfigs: [{ type: "ONE_TO_ONE_NAT" }] }],
  ...scheduling({}),
  ...fields,
});

export const machine = (type: string) => ({ machineType: `zones/${ZONE}/machineTypes/${type}` });
export const vm = (name: string, fields = {}) =>
  properties({ name, ...machine("ct6e-standard-4t"), ...fields });

export const group = (name: string, fields = {}) => ({
  name,
  instanceTemplate: "global/instanceTemplates/t",
  targetSize: 2,
  targetSizePolicy: { mode: "BULK" },
  instanceLifecyclePolicy: { defaultActionOnFailure: "DO_NOTHING" },
  resourcePolicies: { workloadPolicy: "regions/us-east5/resourcePolicies/p" },
  ...fields,
});

export const local = (link: string) => link.replace("https://www.googleapis.com/", "");
export const codeOf = (operation: any) => operation.error?.errors[0].code;
export const metadataOf = (instance: any) =>
  Object.fromEntries(instance.metadata.items.map(({ key, value }: any) => [key, value]));

export async function refused(reply: Promise<Reply>, http: number, reason: string, text = /./) {
  const { status, body } = await reply;
  const got = [status, body.error?.code, body.error?.errors[0].reason];
  assert.deepEqual(got, [http, http, reason], JSON.stringify(body));
  assert.match(body.error.message, text);
  return body.error;
}

function shorthands(api: Client) {
  /** Starts an operation, lets one step pass, and returns the finished operation. */
  async function done(method: string, path: string, body?: unknown) {
    const { selfLink } = await api.ok(method, path, body);
    api.step();
    const operation = await api.get(local(selfLink));
    assert.equal(operation.status, "DONE");
    return operation;
  }
  /** Makes the template `t` and the policy `p`. */
  async function parts(fields = {}, acceleratorTopology = "2x4") {
    await api.ok("POST", TEMPLATES, { name: "t", properties: properties(fields) });
    const workloadPolicy = { type: "HIGH_THROUGHPUT", acceleratorTopology };
    await api.ok("POST", POLICIES, { name: "p", workloadPolicy });
    api.step();
  }
  /** Makes the slice `g`, and gives it the time to start. */
  async function slice(fields = {}, groupFields = {}) {
    await parts(fields);
    await api.ok("POST", GROUPS, group("g", groupFields));
    api.step(2);
  }
  const states = () =>
    api.emulator.groups().map(({ status }) => status.appliedAcceleratorTopologies?.[0]?.state);
  const statuses = () => api.emulator.instances().map(({ status }) => status);
  return { done, parts, slice, states, statuses };
}

export function useCompute() {
  const api = useClient();
  return { api, ...shorthands(api) };
}
