import assert from "node:assert/strict";
import { boundTo, cyborgWrites, FPGA, SERVERS, useCyborg } from "./emulated";
import { profile, request } from "./programs";

describe("replacing a device profile", () => {
  const world = useCyborg();
  const program = (description: string) => ({
    profile: profile({ name: "two", description }),
    request: request(boundTo(SERVERS[0], FPGA.rp_uuid)),
  });

  it("is refused, with our requests still bound, while someone else's uses it", async () => {
    const { emulator, stack } = world;
    await stack.up(program("old"));
    const other = world.newStack("alice");
    await other.up({ theirs: request({ deviceProfileName: "two" }) });
    const since = emulator.requests.length;
    await assert.rejects(stack.preview(program("new")), /cannot be replaced.* still use two/);
    await assert.rejects(stack.up(program("new")), /cannot be replaced/);
    assert.deepEqual(cyborgWrites(emulator, since), []);
    await other.destroy();
    await stack.up(program("new"));
  });

  it("is refused for a description that the database may reject", async () => {
    const { emulator, stack } = world;
    await stack.up(program("old"));
    const since = emulator.requests.length;
    await assert.rejects(stack.up(program("new \u{1F680}")), /emoji.* would be deleted first/);
    assert.deepEqual(cyborgWrites(emulator, since), []);
    await stack.up(program("old"));
  });
});
