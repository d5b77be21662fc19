/** The lifecycle tests that run against the emulator and, on request, against a real cloud. */
import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import * as pulumi from "@pulumi/pulumi";
import { Run } from "../../provider/run/run";
import * as cyborg from "../../provider/hosts/dynamic/cyborg";
import { type CyborgRequest, cyborgOf } from "../../provider/openstack/cyborg-client";
import type { TestStack } from "../support/stack";
import { bitstream, deviceStatus, profile, request } from "./programs";

/** What the tests may touch. Those that need something which is left out are skipped. */
export interface Hardware {
  /** An enabled device. */
  deviceUuid?: string;
  /** An FPGA with two free accelerators. */
  deployableUuid?: string;
  hostname?: string;
  instanceUuids?: string[];
  imageUuids?: string[];
}

export function describeLifecycles(newStack: () => TestStack, hardware: Hardware): void {
  const { deviceUuid, deployableUuid, hostname, instanceUuids, imageUuids } = hardware;
  const given = (...needs: unknown[]) => (needs.every(Boolean) ? it : it.skip);
  let stack: TestStack;
  let name: string;
  let programConfig: Record<string, string>;

  const byHand = (call: CyborgRequest): Promise<any> =>
    cyborgOf(new Run(stack.settings, { env: stack.env })).request(call);
  const requests = () => cyborg.getAcceleratorRequests({ deviceProfileName: name });
  const statusOfDevice = async () =>
    (await cyborg.getDevices()).find(({ uuid }) => uuid === deviceUuid)?.status;
  const deleteRequests = async (uuids: string[]) => {
    for (const arqs of uuids) {
      const path = "/accelerator_requests";
      await byHand({ method: "DELETE", path, query: { arqs }, asService: true });
    }
  };
  const deleteProfile = () => byHand({ method: "DELETE", path: `/device_profiles/${name}` });
  const binding = async (instanceUuid: string | undefined) => {
    const deployables = await cyborg.getDeployables();
    const deviceRpUuid = deployables.find(({ uuid }) => uuid === deployableUuid)?.rpUuid;
    return { instanceUuid, bindings: [{ hostname, deviceRpUuid }] };
  };
  /** Runs `up`, checks what it did, and that nothing is left to do. */
  async function up(program: TestStack["program"], expected: Record<string, string>) {
    assert.deepEqual(await stack.up(program), expected);
    await stack.assertConverged();
  }

  beforeEach(() => {
    stack = newStack();
    name = `pulumi-test-${randomBytes(4).toString("hex")}`;
    programConfig = pulumi.runtime.allConfig();
    const { openstack } = stack.settings;
    pulumi.runtime.setAllConfig(
      openstack ? { "accelerators:openstack": JSON.stringify(openstack) } : {},
    );
  });

  afterEach(async () => {
    const sweep = async () => {
      const [uuids, profiles] = [
        (await requests()).map(({ uuid }) => uuid),
        await cyborg.getDeviceProfiles({ name }),
      ];
      await deleteRequests(uuids);
      if (profiles.length > 0) await deleteProfile();
      return [...uuids, ...profiles];
    };
    const failure = await stack.destroy().then(
      () => undefined,
      (error) => error,
    );
    const left = await sweep().finally(() => pulumi.runtime.setAllConfig(programConfig));
    assert.deepEqual({ failure, left }, { failure: undefined, left: [] });
  });

  it("creates a profile, replaces it on any change, and restores it when it is deleted", async () => {
    const groups = [{ "resources: FPGA": 1, "trait:CUSTOM_OLD ": "Forbidden", "accel:n": true }];
    await up({ profile: profile({ name, groups }) }, { profile: "create" });
    assert.deepEqual((await cyborg.getDeviceProfile({ name })).groups, [
      { "resources:FPGA": "1", "trait:CUSTOM_OLD": "forbidden", "accel:n": "true" },
    ]);

    await up({ profile: profile({ name, groups, description: " café " }) }, { profile: "replace" });
    await deleteProfile();
    await assert.rejects(cyborg.getDeviceProfile({ name }), /there is no device profile/);
    await stack.refresh();
    await up(stack.program, { profile: "create" });
    const { uuid, description } = await cyborg.getDeviceProfile({ name });
    assert.deepEqual([uuid, description], [stack.id("profile"), " café "]);
  });

  it("refuses someone else's profile in any letter case, and adopts it when told to", async () => {
    const body = [{ name, groups: [{ "resources:FPGA": 2 }] }];
    const { uuid } = await byHand({ method: "POST", path: "/device_profiles", body });
    await assert.rejects(
      stack.preview({ profile: profile({ name: name.toUpperCase() }) }),
      /name is taken.*adopt: true/,
    );
    await assert.rejects(
      stack.preview({ profile: profile({ name, adopt: true, description: "new" }) }),
      /cannot be adopted: it differs in description/,
    );
    await up({ profile: profile({ name, adopt: true }) }, { profile: "create" });
    assert.equal(stack.id("profile"), uuid);
  });

  it("holds all of a profile's requests, and replaces them along with the profile", async () => {
    const groups = [{ "resources:FPGA": 2 }, { "resources:PGPU": 1 }];
    await up(
      { profile: profile({ name, groups }), request: request() },
      { profile: "create", request: "create" },
    );
    const { state, requests: held } = stack.outputs("request");
    assert.deepEqual([state, held.map((r: any) => r.deviceProfileGroupId)], ["Initial", [0, 0, 1]]);

    await stack.up({ profile: profile({ name }), request: request() });
    await stack.assertConverged();
    const uuids = (await requests()).map(({ uuid }) => uuid);
    assert.equal(uuids.length, 2);
    assert.deepEqual(stack.id("request").split(",").sort(), uuids.sort());
  });

  it("replaces requests of which some were deleted elsewhere", async () => {
    await stack.up({ profile: profile({ name }), request: request() });
    await deleteRequests(stack.id("request").split(",").slice(0, 1));
    await stack.refresh();
    assert.equal(stack.outputs("request").state, "Incomplete");
    await up(stack.program, { profile: "same", request: "replace" });
    assert.equal((await requests()).length, 2);
  });

  it("says which requests keep a profile from being deleted", async () => {
    await up({ profile: profile({ name }) }, { profile: "create" });
    const body = { device_profile_name: name };
    const { arqs } = await byHand({ method: "POST", path: "/accelerator_requests", body });
    const uuids: string[] = arqs.map(({ uuid }: any) => uuid);
    await assert.rejects(stack.destroy(), ({ message }: Error) => {
      assert.doesNotMatch(message, /answered 500|IntegrityError/);
      return uuids.every((uuid) => message.includes(`${uuid} (Initial)`));
    });
    await deleteRequests(uuids);
  });

  given(
    deployableUuid,
    hostname,
    instanceUuids,
  )("binds, rebinds and unbinds in place", async () => {
    const updated = { profile: "same", request: "update" };
    await stack.up({ profile: profile({ name }), request: request() });
    for (const instanceUuid of instanceUuids!) {
      const args = await binding(instanceUuid);
      await up({ profile: profile({ name }), request: request(args) }, updated);
      const found = await cyborg.getAcceleratorRequests({ instanceUuid, state: "Bound" });
      const handles = (all: any[]) => all.map((one) => one.attachHandleUuid).sort();
      assert.equal(new Set(handles(found)).size, 2);
      assert.deepEqual(handles(stack.outputs("request").requests), handles(found));
    }
    await up({ profile: profile({ name }), request: request() }, updated);
    assert.equal(stack.outputs("request").state, "Unbound");
  });

  given(
    deployableUuid,
    hostname,
    instanceUuids,
  )("records a failed bind as it is, recovers from it, and deletes bound requests", async () => {
    const good = await binding(instanceUuids![0]);
    const bad = {
      ...good,
      bindings: [...good.bindings, { hostname, deviceRpUuid: deployableUuid }],
    };
    await assert.rejects(
      stack.up({ profile: profile({ name }), request: request(bad) }),
      /404: Deployable not found with resource provider uuid=\S+ deviceRpUuid must be.*is BindStarted\.$/,
    );
    assert.match(stack.warnings(), /bindings\[1\].deviceRpUuid is no deployable's.*whose rpUuid/);
    const states = () => stack.outputs("request").requests.map((one: any) => one.state);
    assert.deepEqual(states(), ["Bound", "BindStarted"]);

    await stack.refresh();
    await up(
      { profile: profile({ name }), request: request(good) },
      { profile: "same", request: "update" },
    );
    assert.deepEqual(states(), ["Bound", "Bound"]);
  });

  given(deviceUuid)("disables a device, undoes drift, and restores what it found", async () => {
    await up({ status: deviceStatus(deviceUuid!, "false") }, { status: "create" });
    assert.equal(await statusOfDevice(), "maintaining");
    await byHand({ method: "POST", path: `/devices/${deviceUuid}/enable` });
    await stack.refresh();
    await up(stack.program, { status: "update" });
    assert.equal(await statusOfDevice(), "maintaining");
    await stack.destroy();
    assert.equal(await statusOfDevice(), "enabled");
  });

  given(deployableUuid, imageUuids)(
    "programs a deployable, and again for a new image",
    async () => {
      const [first = "", second = ""] = imageUuids!;
      await up({ image: bitstream(deployableUuid!, first) }, { image: "create" });
      await up({ image: bitstream(deployableUuid!, second) }, { image: "update" });
      assert.equal(stack.outputs("image").imageUuid, second);
    },
  );

  given(deviceUuid, deployableUuid)("looks up the inventory, with its JSON parsed", async () => {
    const device = (await cyborg.getDevices()).find(({ uuid }) => uuid === deviceUuid)!;
    const { type, vendor, hostname: host } = device;
    const alike = await cyborg.getDevices({ type, vendor, hostname: host });
    assert.ok(alike.some(({ uuid }) => uuid === deviceUuid));
    assert.deepEqual(await cyborg.getDevices({ hostname: `${host}&type=${type}` }), []);
    assert.equal(typeof device.stdBoardInfo, "object");

    const fpgas = await cyborg.getDeployables({ resourceClass: "FPGA" });
    const { attributes } = fpgas.find(({ uuid }) => uuid === deployableUuid)!;
    assert.ok(attributes.some(({ key, value }) => key === "rc" && value === "FPGA"));
    const classes = await cyborg.getAttributes({ key: "rc" });
    assert.equal(classes.filter(({ value }) => value === "FPGA").length, fpgas.length);
  });
}
