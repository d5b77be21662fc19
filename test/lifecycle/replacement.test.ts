import assert from "node:assert/strict";
import { countIn } from "../cli/fixtures";
import { many, node, OTHER_ZONE, request, vm } from "../support/declare";
import { useStack, writes } from "../support/emulator";
import { ZONE } from "../support/stack";
import { until } from "../support/until";

const V6E = { acceleratorType: "v6e-8", runtimeVersion: "v2-alpha-tpuv6e" };
const V6E_CONFIG = {
  ...V6E,
  acceleratorType: undefined,
  acceleratorConfig: { type: "V6E", topology: "2x4" },
};
const V6E_ZONE = "us-central1-b";
const OTHER_RUNTIME = { runtimeVersion: "tpu-ubuntu2204-base" };

describe("a replacement", () => {
  const world = useStack();

  it("is not caused by a queueing policy on a request that was granted since state was written", async () => {
    const { emulator, stack } = world;
    emulator.setCapacity(ZONE, 0);
    await stack.up({ a: request({ waitUntil: "SUBMITTED" }) });
    emulator.setCapacity(ZONE, 1);
    await until(() => countIn(emulator, "ACTIVE") === 1);
    const queueingPolicy = { validUntilDuration: "6h" };
    await stack.up({ a: request({ waitUntil: "SUBMITTED", queueingPolicy }) });
    assert.equal(writes(emulator).length, 1);
  });

  const respellings: [string, object, object][] = [
    ["a type and its config", { node: V6E }, { node: V6E_CONFIG }],
    [
      "the default subnetwork",
      { node: V6E },
      { node: { ...V6E, networkConfig: { subnetwork: "default" } } },
    ],
    ["the standard model", { node: V6E }, { node: V6E, provisioningModel: "STANDARD" }],
    [
      "the spot model beside spot",
      { node: V6E, spot: true },
      { node: V6E, spot: true, provisioningModel: "SPOT" },
    ],
    [
      "the spot model for spot",
      { node: V6E, spot: true },
      { node: V6E, provisioningModel: "SPOT" },
    ],
  ];
  for (const [what, one, other] of respellings) {
    it(`is not caused by ${what}, in either direction`, async () => {
      const program = (a: object, b: object) => ({
        a: request({ zone: V6E_ZONE, ...a }),
        b: request({ zone: V6E_ZONE, ...b }),
      });
      await world.stack.up(program(one, other));
      assert.deepEqual(await world.stack.up(program(other, one)), { a: "same", b: "same" });
    });
  }

  const doomed: [string, object, RegExp][] = [
    ["a zone without TPUs", { zone: "us-central1-f" }, /lists no TPUs at all|is not offered/],
    [
      "a topology that the zone does not list",
      {
        node: {
          acceleratorType: undefined,
          acceleratorConfig: { type: "V5LITE_POD", topology: "3x3" },
        },
      },
      /V5LITE_POD 3x3 is not listed/,
    ],
    [
      "flex-start on v3",
      {
        zone: V6E_ZONE,
        provisioningModel: "FLEX_START",
        node: { acceleratorType: "v3-8", ...OTHER_RUNTIME },
      },
      /FLEX_START is not known to be offered for v3-8/,
    ],
    [
      "a queueing policy that has run out",
      { node: OTHER_RUNTIME, queueingPolicy: { validUntilTime: "2020-01-01T00:00:00Z" } },
      /queueingPolicy ends in the past/,
    ],
  ];
  for (const [what, args, message] of doomed) {
    it(`is refused, before the delete, for ${what}`, async () => {
      const { emulator, stack } = world;
      await stack.up({ a: request() });
      await assert.rejects(stack.preview({ a: request(args) }), message);
      await assert.rejects(stack.up({ a: request(args) }), message);
      assert.equal(writes(emulator).length, 1);
      await stack.up({ a: request() });
    });
  }

  it("says in preview, for each member, which field gives up how many chips, and where", async () => {
    const { stack } = world;
    await stack.up(many(12, request({ spot: true })));
    await stack.preview(many(12, request({ spot: true, node: OTHER_RUNTIME })));
    const loss =
      /A change of node.runtimeVersion replaces it, which gives up 8 running chips \(v5litepod-8, spot\) in us-central1-a/g;
    assert.equal(stack.warnings().match(loss)?.length, 12, stack.warnings());
  });

  it("says that a waiting request loses its place, and that --replace gives up chips", async () => {
    const { emulator, stack } = world;
    emulator.setCapacity(ZONE, 0);
    const queued = (args = {}) => request({ waitUntil: "SUBMITTED", sliceCount: 2, ...args });
    await stack.up({ a: queued(), b: vm({ zone: OTHER_ZONE }) });
    await until(() => countIn(emulator, "WAITING_FOR_RESOURCES") === 1);
    await stack.preview({ ...stack.program, a: queued({ spot: true }) }, ["b"]);
    assert.match(stack.warnings(), /change of spot .* a place in the queue for 16 chips/);
    assert.match(stack.warnings(), /on request, which gives up 8 running chips/);
  });

  for (const [what, declare, edit] of [
    ["VM", vm, OTHER_RUNTIME],
    ["request", request, { node: OTHER_RUNTIME }],
  ] as const) {
    it(`of a ${what} is refused by allowReplace: false, unless it is dead`, async () => {
      const { emulator, stack } = world;
      const kept = { name: "x", allowReplace: false };
      await stack.up({ a: declare(kept) });
      const refusal = /allowReplace is false, so this TPU is not replaced.* 8 running chips/;
      await assert.rejects(stack.up({ a: declare({ ...kept, ...edit }) }), refusal);
      await assert.rejects(stack.up({ a: declare(kept) }, ["a"]), refusal);
      assert.equal(writes(emulator).length, 1);

      emulator.preempt("x");
      await until(() => emulator.nodes().every(({ state }) => state === "PREEMPTED"));
      assert.deepEqual(await stack.up({ a: declare({ ...kept, ...edit }) }), { a: "replace" });
    });
  }

  it("is refused by the stack's setting, which a resource can override", async () => {
    const { stack } = world;
    stack.settings.allowReplace = false;
    await stack.up({ a: vm() });
    await assert.rejects(stack.up({ a: vm(OTHER_RUNTIME) }), /false in the stack's settings/);
    assert.deepEqual(await stack.up({ a: vm({ ...OTHER_RUNTIME, allowReplace: true }) }), {
      a: "replace",
    });
  });

  it("of a v1 node needs allowReplace: true, from the resource or the stack", async () => {
    const { stack } = world;
    await stack.up({ a: node({ zone: V6E_ZONE }) });
    const edited = { a: node({ zone: V6E_ZONE, acceleratorType: "v2-8" }) };
    await assert.rejects(stack.preview(edited), /allowReplace/);
    stack.settings.allowReplace = true;
    assert.deepEqual(await stack.up(edited), { a: "replace" });
  });
});
