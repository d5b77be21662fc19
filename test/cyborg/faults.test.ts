/** Fails each request of a resource's whole life in turn, and then runs the failed step again. */
import assert from "node:assert/strict";
import type { LoggedRequest } from "../../emulator";
import type { OpenStackState } from "../../emulator/openstack";
import type { Program, TestStack } from "../support/stack";
import { assertUntouched, boundTo, DEVICE, FPGA, IMAGES, SERVERS, useCyborg } from "./emulated";
import { bitstream, deviceStatus, profile, request } from "./programs";

/** Each program, and what the cloud must show once it has been applied. */
type History = [Program, (cloud: OpenStackState) => unknown, unknown][];

const descriptions = ({ profiles }: OpenStackState) => profiles.map((one) => one.description);
const instances = ({ requests }: OpenStackState) =>
  requests.map(({ state, instance_uuid }) => state === "Bound" && instance_uuid);
const status = ({ devices }: OpenStackState) => devices[0]?.status;
const loaded = ({ deployables }: OpenStackState) => deployables[0]?.loadedImage;

const histories: Record<string, History> = {
  DeviceProfile: ["a", "b"].map((description) => [
    { profile: profile({ description }) },
    descriptions,
    [description],
  ]),
  AcceleratorRequest: SERVERS.map((server) => [
    { request: request({ deviceProfileName: "given", ...boundTo(server, FPGA.rp_uuid) }) },
    instances,
    [server, server],
  ]),
  DeviceStatus: [[{ status: deviceStatus(DEVICE, false) }, status, "maintaining"]],
  Bitstream: IMAGES.map((image) => [{ image: bitstream(FPGA.uuid, image) }, loaded, image]),
};

/** Signing in and negotiating open every run alike, and have tests of their own. */
const PROPER = "^/accelerator/v2/";

describe("Cyborg resources under faults", () => {
  const world = useCyborg();

  /** Calls `act` as the request after the first `skip` arrives, before the emulator handles it. */
  function onArrival(skip: number, act: () => void): void {
    const { requests } = world.emulator;
    requests.push = (entry: LoggedRequest) => {
      if (entry.path.match(PROPER) && skip-- === 0) act();
      return Array.prototype.push.call(requests, entry);
    };
  }

  const faults: Record<string, (skip: number, stack: TestStack) => void> = {
    "a lost reply": (skip) => world.emulator.fault({ kind: "drop", path: PROPER, skip }),
    "a 500": (skip) => world.emulator.fault({ kind: "status", status: 500, path: PROPER, skip }),
    "an expired token": (skip) => onArrival(skip, () => world.emulator.expireOpenStackTokens()),
    "a kill": (skip, stack) => onArrival(skip, () => stack.kill()),
  };

  /** Does what the provider's messages tell the user to, about what it cannot know to be its own. */
  function followAdvice(stack: TestStack, message: string): void {
    const advice = `${message.match(/(may be ours|binds no more to it): .*/) ?? ""} ${stack.warnings()}`;
    world.cloud.requests = world.cloud.requests.filter(({ uuid }) => !advice.includes(uuid));
    if (stack.state.size === 0 && /enable it yourself/.test(advice)) {
      world.cloud.devices[0]!.status = "enabled";
    }
  }

  /** Returns the method of each request that the history took. */
  async function live(history: History, arm?: (stack: TestStack) => void): Promise<string[]> {
    world.emulator.reset();
    Reflect.deleteProperty(world.emulator.requests, "push");
    const groups = [{ "resources:FPGA": "2" }];
    const given = { uuid: FPGA.uuid, name: "given", description: null, groups, created_at: "" };
    if ("request" in history[0]![0]) world.cloud.profiles.push(given);
    const stack = world.newStack();
    arm?.(stack);
    const run = async (program: Program, attemptsLeft = 2): Promise<void> => {
      const error = await stack.up(program).catch((failure: Error) => failure);
      const failed = error instanceof Error;
      if (failed && attemptsLeft === 0) throw error;
      followAdvice(stack, failed ? error.message : "");
      if (failed) await run(program, attemptsLeft - 1);
    };
    for (const [program, look, expected] of history) {
      await run(program);
      assert.deepEqual(look(world.cloud), expected);
    }
    await run({});
    world.cloud.profiles = world.cloud.profiles.filter((one) => one !== given);
    assertUntouched(world.cloud);
    return world.emulator.requests
      .filter(({ path }) => path.match(PROPER))
      .map(({ method }) => method);
  }

  for (const [resource, history] of Object.entries(histories)) {
    for (const [fault, arm] of Object.entries(faults)) {
      // The transport retries a read alike whatever went wrong, so one such fault stands for all.
      const readsToo = fault === "a lost reply" || fault === "a kill";
      it(`${resource} survives ${fault} at any ${readsToo ? "request" : "write"}`, async () => {
        const methods = await live(history);
        for (const [skip, method] of methods.entries()) {
          if (method === "GET" && !readsToo) continue;
          await live(history, (stack) => arm(skip, stack)).catch((error: Error) => {
            throw new Error(`At request ${skip + 1} of ${methods.length}: ${error.message}`);
          });
        }
      });
    }
  }
});
