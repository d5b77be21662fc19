import assert from "node:assert/strict";
import { cyborgWrites, DEVICE, FPGA, IMAGES, useCyborg } from "./emulated";
import { bitstream, deviceStatus } from "./programs";

describe("cyborg.DeviceStatus", () => {
  const world = useCyborg();
  const device = () => world.cloud.devices[0]!;
  const up = (enabled: boolean) => world.stack.up({ status: deviceStatus(DEVICE, enabled) });
  const actions = () => cyborgWrites(world.emulator).map(({ path }) => path.split("/").at(-1));

  it("disables again a device that it found disabled, whatever happened in between", async () => {
    device().status = "maintaining";
    for (const enabled of [true, false, true]) await up(enabled);
    await world.stack.assertConverged();
    await world.stack.destroy();
    assert.deepEqual(actions(), ["enable", "disable", "enable", "disable"]);
    device().status = "enabled";
  });

  it("calls nothing for a device that is already as declared, and warns if that is disabled", async () => {
    device().status = "maintaining";
    await up(false);
    await world.stack.destroy();
    assert.deepEqual(actions(), []);
    assert.match(world.stack.warnings(), /already disabled, so deleting this resource will leave/);
    device().status = "enabled";
  });

  it("repeats a call that saved the status and then failed in Placement", async () => {
    world.emulator.fault({ kind: "status", status: 500, path: "disable", message: "Placement" });
    await assert.rejects(up(false), /500: Placement/);
    device().status = "maintaining";
    await world.stack.refresh();
    assert.deepEqual(await up(false), { status: "update" });
    assert.deepEqual(actions(), ["disable", "disable"]);
  });

  it("says in preview that a release before 11 has no such call", async () => {
    const body = { min_version: "2.0", max_version: "2.2" };
    world.emulator.fault({ kind: "status", status: 200, path: "/accelerator/v2$", body });
    await assert.rejects(
      world.stack.preview({ status: deviceStatus(DEVICE, false) }),
      /came with Cyborg 11 \(OpenStack 2023.2\)/,
    );
  });

  it("refuses in preview an unknown device, and two resources for one", async () => {
    const { stack } = world;
    await assert.rejects(stack.preview({ a: deviceStatus(FPGA.uuid, false) }), /names no device/);
    await assert.rejects(
      stack.preview({ a: deviceStatus(DEVICE, false), b: deviceStatus(DEVICE, true) }),
      /b: deviceUuid leads to the same device status as the resource "a"/,
    );
  });
});

describe("cyborg.Bitstream", () => {
  const world = useCyborg();
  const [FIRST, SECOND] = IMAGES;
  const loaded = () => world.cloud.deployables[0]!.loadedImage;
  const up = (image: string) => world.stack.up({ image: bitstream(FPGA.uuid, image) });

  it("programs once for each image, and leaves the last one loaded", async () => {
    for (const image of [FIRST, FIRST, SECOND]) await up(image);
    await world.stack.destroy();
    assert.deepEqual([cyborgWrites(world.emulator).length, loaded()], [2, SECOND]);
    assert.match(world.stack.logs.at(-1)!.message, /keeps its bitstream/);
  });

  it("records nothing when the image is missing", async () => {
    world.cloud.missingImages.push(FIRST);
    await assert.rejects(up(FIRST), /404: Image not found with uuid=[\d-]+\.$/);
    assert.equal(world.stack.state.size, 0);
  });

  it("keeps the old image on record when the driver fails", async () => {
    world.cloud.faultyImages.push(SECOND);
    await up(FIRST);
    await assert.rejects(up(SECOND), /FPGA programming failed/);
    assert.equal(world.stack.outputs("image").imageUuid, FIRST);
    await up(FIRST);
  });

  it("does not repeat an unanswered call, and programs even the old image after one", async () => {
    await up(FIRST);
    world.emulator.fault({ kind: "drop", method: "PATCH" });
    await assert.rejects(up(SECOND), /may still be loading the image/);
    assert.equal(loaded(), SECOND);
    await world.stack.refresh();
    await up(FIRST);
    assert.deepEqual([cyborgWrites(world.emulator).length, loaded()], [3, FIRST]);
  });

  it("fails in preview when the password is wrong", async () => {
    world.stack.settings.openstack.auth.password = "hunter2";
    await assert.rejects(
      world.stack.preview({ image: bitstream(FPGA.uuid, FIRST) }),
      /could not sign in/,
    );
  });

  it("refuses an unknown deployable in preview", () =>
    assert.rejects(
      world.stack.preview({ image: bitstream(FPGA.rp_uuid, FIRST) }),
      /deployableUuid names no deployable/,
    ));
});
