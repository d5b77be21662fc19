import assert from "node:assert/strict";
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { runInNewContext } from "node:vm";
import { adopt, type AdoptOptions } from "../../cli/commands/adopt";
import { deviceProfileKind } from "../../provider/cyborg/device-profile";
import { PARENT } from "../support/declare";
import { writesBeyondLabels } from "../support/emulator";
import { TestStack, ZONE } from "../support/stack";
import { until } from "../support/until";
import {
  countIn,
  handMadeNode,
  handMadeRequest,
  OTHER_ZONE,
  SLICE,
  SPOT_SLICE,
  vm,
} from "./fixtures";
import { programIn } from "./printed";
import { outcome, useStandIn } from "./stand-in";

describe("adopt", () => {
  const world = useStandIn();
  const run = (options: AdoptOptions = {}) =>
    outcome((screen) => adopt(world.stack, options, screen));
  const found = async (options: AdoptOptions = {}) =>
    Object.keys(programIn((await run(options)).stdout)).sort();

  it("prints what applies with no write but the marks, and would make the same again", async () => {
    const { emulator, engine } = world;
    const rich = {
      ...SPOT_SLICE,
      description: "rich",
      tags: ["ssh"],
      labels: { team: "a" },
      metadata: { "startup-script": "echo hi\n" },
      networkConfig: { network: "lab", subnetwork: "gpus", enableExternalIps: true },
      dataDisks: [{ sourceDisk: "projects/p/zones/z/disks/data", mode: "READ_ONLY" }],
      serviceAccount: { email: "me@p.iam.gserviceaccount.com", scope: ["https://scope"] },
      shieldedInstanceConfig: { enableSecureBoot: true },
    };
    const legacy = { acceleratorType: "v3-8", tensorflowVersion: "2.12.0" };
    const flex = { provisioningModel: "FLEX_START", runDuration: { maxRunDuration: "3600s" } };
    const multi = { multisliceParams: { nodeCount: 2, nodeIdPrefix: "part" } };
    const cube = { acceleratorType: "v5p-32", runtimeVersion: "v2-alpha-tpuv5" };
    emulator.setCapacity(OTHER_ZONE, 0);
    await Promise.all([
      handMadeNode(emulator, "rich", rich),
      handMadeNode(emulator, "cube", cube),
      handMadeNode(emulator, "off"),
      handMadeNode(emulator, "legacy", legacy, { version: "v1" }),
      handMadeRequest(emulator, "spot", { spec: { nodeId: "its-node" }, fields: { spot: {} } }),
      handMadeRequest(emulator, "multi", { spec: multi, fields: { guaranteed: {} } }),
      handMadeRequest(emulator, "flex", { version: "v2alpha1", fields: flex }),
      handMadeRequest(emulator, "waiting", {
        zone: OTHER_ZONE,
        fields: { queueingPolicy: { validUntilDuration: "86400s" } },
      }),
    ]);
    const groups = [{ "resources:FPGA": "1" }];
    await TestStack.on(emulator).up({
      p: { kind: deviceProfileKind, args: { name: "fpga", groups } },
    });
    await until(() => countIn(emulator, "ACTIVE") === 3);
    emulator.edit("off", { state: "STOPPED" });
    emulator.edit("its-node", { labels: { added: "later" } });

    const mark = emulator.requests.length;
    const { code, stdout, stderr } = await run({ metadata: true });
    assert.equal(code, 0);
    assert.match(stderr, /^Scripts are in [^\n]*\n$/);
    const program = programIn(stdout);
    assert.equal(
      Object.keys(program).sort().join(),
      "cube,flex,fpga,legacy,multi,off,rich,spot,waiting",
    );
    assert.equal(program.waiting!.args.waitUntil, "SUBMITTED");
    assert.deepEqual(program.waiting!.args.queueingPolicy, { validUntilDuration: "86400s" });
    assert.equal(program.flex!.args.provisioningModel, "FLEX_START");
    assert.deepEqual(program.cube!.args.acceleratorConfig, { type: "V5P", topology: "2x2x4" });
    await engine.up(program);
    await engine.assertConverged();
    assert.deepEqual(writesBeyondLabels(emulator, mark), []);
    assert.deepEqual(await found(), []);

    const described = () =>
      emulator
        .nodes()
        .map(({ id, createTime, networkEndpoints, health, labels, ...node }) => ({
          ...node,
          schedulingConfig: { ...node.schedulingConfig, terminationTimestamp: undefined },
          labels: Object.entries(labels ?? {}).filter(([key]) => !key.startsWith("pulumi-")),
        }))
        .sort((a, b) => a.name.localeCompare(b.name));
    const before = described();
    await engine.destroy();
    await engine.up(program);
    assert.deepEqual(described(), before);
  });

  it("selects by zone, name and label, and keeps equal names apart", async () => {
    const { emulator } = world;
    await handMadeNode(emulator, "train-1", { ...SLICE, labels: { team: "a" } });
    await handMadeNode(emulator, "train-1", SLICE, { zone: OTHER_ZONE });
    await handMadeRequest(emulator, "eval", { node: { ...SLICE, labels: { team: "b" } } });
    assert.deepEqual(await found({ names: ["tr*"] }), ["train-1", `train-1-${OTHER_ZONE}`]);
    assert.deepEqual(await found({ zone: [OTHER_ZONE] }), ["train-1"]);
    assert.deepEqual(await found({ label: ["team=b"] }), ["eval"]);
    assert.deepEqual(await found({ label: ["team"], zone: [ZONE] }), ["eval", "train-1"]);
    assert.deepEqual(await found({ names: ["train.1"] }), []);
  });

  it("withholds metadata unless asked, and says what a replacement would lack", async () => {
    const metadata = { "startup-script": "export KEY=hunter22", "ssh-keys": "me:key" };
    await handMadeNode(world.emulator, "a", { ...SLICE, metadata });
    const { stdout, stderr } = await run();
    assert.doesNotMatch(stdout + stderr, /hunter22/);
    assert.match(stderr, /a: its metadata \(startup-script\).*replacement would lack it/);
    await world.engine.up(programIn(stdout));
    assert.deepEqual(world.emulator.nodes()[0]!.metadata, metadata);
  });

  it("keeps text as text, in YAML and in TypeScript", async () => {
    const traps = ["2.10", "007", "2026-01-02", "1e3", "no", "~", "a: b", "<<", "", "1:30"];
    const code = '`${x}` "\\ */\n  "k": \u001b[2J\u009b\u2028';
    const metadata = Object.fromEntries(
      [...traps, code].map((text) => [text.trim() || "empty", text]),
    );
    await handMadeNode(world.emulator, "007", { ...SLICE, metadata });
    const yaml = (await run({ metadata: true })).stdout;
    const source = (await run({ metadata: true, typescript: true })).stdout;
    for (const character of "\u001b\u009b\u2028") assert.ok(!(yaml + source).includes(character));

    const { args } = programIn(yaml)["007"]!;
    const path = args.metadataFromFile[code.trim()];
    assert.match(path, /^scripts\/[\w-]+\.txt$/);
    const inFile = { [code.trim()]: readFileSync(join(world.stack.folder, path), "utf8") };
    assert.deepEqual([args.name, { ...args.metadata, ...inFile }], ["007", metadata]);
    const [imports, ...statements] = source.split("\n");
    assert.equal(imports, 'import { tpu } from "pulumi-accelerators";');
    const made: unknown[] = [];
    const Vm = function (...given: unknown[]) {
      made.push(...given);
    };
    runInNewContext(statements.join("\n"), { tpu: { Vm } });
    assert.deepEqual(JSON.parse(JSON.stringify(made)), ["007", args]);
  });

  it("writes a script that many slices share to one file, and never over an edited one", async () => {
    const script = "echo 'a line of a long script' && true\n".repeat(90);
    const node = { ...SLICE, metadata: { "startup-script": script } };
    await Promise.all(
      Array.from({ length: 40 }, (_, at) => handMadeNode(world.emulator, `s-${at}`, node)),
    );
    const { stdout, stderr } = await run({ metadata: true });
    assert.equal((await run({ metadata: true })).stdout, stdout);
    const files = readdirSync(join(world.stack.folder, "scripts"));
    const file = join(world.stack.folder, "scripts", files[0]!);
    assert.deepEqual([files.length, readFileSync(file, "utf8")], [1, script]);
    assert.doesNotMatch(stdout + stderr, /a line of|kB/);
    writeFileSync(file, "edited");
    await assert.rejects(run({ metadata: true }), /exists, and has been edited/);
  });

  it("warns when what must stay inline would bring the config near the engine's limit", async () => {
    await handMadeNode(world.emulator, "a", {
      ...SLICE,
      metadata: { script: "a && b\r\n".repeat(5000) },
    });
    assert.match(
      (await run({ metadata: true })).stderr,
      /config comes to \d+ kB, and above 128 kB/,
    );
  });

  it("neither prints nor writes a likely secret unless asked", async () => {
    const metadata = {
      "startup-script": "#!/bin/sh\nexport WANDB_API_KEY=hunter22\n",
      hf_token: "hunter22",
      mode: "train",
    };
    await handMadeNode(world.emulator, "a", {
      ...SLICE,
      metadata,
      description: "password: hunter22",
    });
    const { stdout, stderr } = await run({ metadata: true });
    assert.doesNotMatch(stdout + stderr, /hunter22/);
    assert.deepEqual(
      [readdirSync(world.stack.folder), programIn(stdout).a!.args.metadata],
      [[], { mode: "train" }],
    );
    assert.match(
      stderr,
      /metadata.startup-script, metadata.hf_token, description seems to hold a secret/,
    );
    assert.match((await run({ metadata: true, secrets: true })).stdout, /hunter22/);
  });

  it("applies the limits of stack config to stack config, and not to a program", async () => {
    const node = { ...SLICE, labels: { secure: "yes" }, metadata: { hf_token: "hunter22" } };
    await handMadeNode(world.emulator, "a", node);
    const config = await run({ metadata: true });
    assert.doesNotMatch(config.stdout, /secure/);
    assert.match(config.stderr, /config set --secret --path[^]*only key is "secure"/);
    for (const language of ["python", "typescript"]) {
      const { stdout, stderr } = await run({ metadata: true, [language]: true });
      assert.match(stdout, /secure"?: "yes"/);
      assert.match(stderr, /Add it to the program as a secret, or include it with --secrets/);
      assert.doesNotMatch(stdout + stderr, /hunter22|config set/);
    }
  });

  it("declares once what a list holds twice", async () => {
    await handMadeRequest(world.emulator, "a");
    await TestStack.on(world.emulator).up({
      p: { kind: deviceProfileKind, args: { name: "p", groups: [{ "resources:FPGA": "1" }] } },
    });
    world.emulator.fault({ kind: "repeat", path: "pageSize|device_profiles", times: Infinity });
    assert.deepEqual(await found(), ["a", "p"]);
  });

  it("says what it cannot declare", async () => {
    const { emulator } = world;
    await handMadeNode(
      emulator,
      "big",
      { ...SLICE, bootDiskConfig: { diskSizeGb: 500 } },
      { version: "v2alpha1" },
    );
    const specs = (...nodes: object[]) => ({
      tpu: {
        nodeSpec: nodes.map((node, at) => ({
          parent: PARENT,
          nodeId: `n${nodes.length}${at}x`,
          node,
        })),
      },
    });
    await handMadeRequest(emulator, "mixed", { fields: specs(SLICE, { ...SLICE, tags: ["t"] }) });
    await handMadeRequest(emulator, "named", { fields: specs(SLICE, SLICE, SLICE) });
    const { stdout, stderr } = await run();
    assert.deepEqual(Object.keys(programIn(stdout)), ["big", "named"]);
    assert.match(
      stderr,
      /Left out mixed[^]*big: .*bootDiskConfig.diskSizeGb[^]*named: .*name them anew/,
    );
  });

  it("leaves out the dead and other stacks' unless asked, and says so", async () => {
    const { emulator } = world;
    await handMadeNode(emulator, "dead", SPOT_SLICE);
    emulator.preempt("dead");
    await TestStack.on(emulator).up({ theirs: vm("theirs") });
    const { stdout, stderr } = await run();
    assert.equal(stdout, "");
    assert.match(stderr, /Left out dead: it is PREEMPTED[^]*Left out theirs: another stack/);
    assert.deepEqual(await found({ all: true }), ["dead", "theirs"]);
  });

  it("says when a zone could not be reached", async () => {
    world.emulator.setUnreachable([ZONE]);
    const { code, stderr } = await run();
    assert.equal(code, 3);
    assert.match(stderr, /us-central1-a could not be reached/);
    assert.equal((await run({ zone: [OTHER_ZONE] })).code, 0);
  });
});
