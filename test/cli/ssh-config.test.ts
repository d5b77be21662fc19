import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { sshConfig, type SshOptions } from "../../cli/commands/ssh-config";
import { request, vm } from "./fixtures";
import { outcome, useStandIn } from "./stand-in";

describe("ssh-config", () => {
  const world = useStandIn();
  const run = (options: SshOptions = {}) =>
    outcome((screen) => sshConfig(world.stack, options, screen));
  const workers = async (options: SshOptions = {}) =>
    JSON.parse((await run({ ...options, json: true })).stdout);
  const pod = vm("pod", {
    acceleratorType: "v5litepod-16",
    networkConfig: { enableExternalIps: true },
  });

  it("lists every worker of every slice, by internal or external address", async () => {
    await world.engine.up({ pod, multi: request("multi", { sliceCount: 2 }), dead: vm("dead") });
    world.emulator.preempt("dead");
    const endpoints = world.engine.outputs("pod").hosts;
    const internal = await workers();
    assert.equal(
      internal.map(({ host }: any) => host).join(),
      "multi-s0-w0,multi-s1-w0,pod-w0,pod-w1,pod-w2,pod-w3",
    );
    assert.equal(internal[5].address, endpoints[3].internalIp);
    assert.deepEqual(
      (await workers({ external: true })).map(({ address }: any) => address),
      endpoints.map(({ externalIp }: any) => externalIp),
    );
    const { stderr } = await run({ external: true });
    assert.match(stderr, /dead: it is PREEMPTED[^]*multi, which have no external address/);
  });

  it("prints a plain host file for the resources that are named", async () => {
    await world.engine.up({ pod, other: vm("other") });
    const addresses = world.engine
      .outputs("pod")
      .hosts.map(({ internalIp }: any) => `${internalIp}\n`);
    assert.equal((await run({ names: ["pod"], hosts: true })).stdout, addresses.join(""));
    await assert.rejects(run({ names: ["pot"] }), /called pot/);
  });

  it("prints what `ssh -G` accepts", async function () {
    // `npm test` asks for nothing but Node. `.ci/run` installs ssh, so this always runs there.
    if (spawnSync("ssh", ["-V"]).error) this.skip();
    await world.engine.up({ pod });
    const folder = mkdtempSync(join(tmpdir(), "ssh-config-"));
    const file = join(folder, "config");
    writeFileSync(
      file,
      (await run({ user: "me", identityFile: "/my keys/id", proxyJump: "gate" })).stdout,
    );
    const { status, stdout } = spawnSync("ssh", ["-G", "-F", file, "pod-w2"], { encoding: "utf8" });
    rmSync(folder, { recursive: true });
    assert.equal(status, 0);
    const address = world.engine.outputs("pod").hosts[2].internalIp;
    for (const line of [
      `hostname ${address}`,
      "user me",
      "identityfile /my keys/id",
      "proxyjump gate",
    ]) {
      assert.ok(stdout.split("\n").includes(line), line);
    }
  });

  it("lets no directive or pattern in through a name, an address or an option", async () => {
    await world.engine.up({
      "a*\nProxyCommand x": vm("a"),
      "A proxycommand x": vm("c"),
      b: vm("b"),
    });
    world.emulator.edit("b", { networkEndpoints: [{ ipAddress: "10.0.0.1\nProxyCommand x" }] });
    const { stdout, stderr } = await run();
    for (const line of stdout.split("\n").filter(Boolean)) {
      assert.match(line, /^(Host| {2}HostName| {2}HostKeyAlias) [\w.-]+$/);
    }
    assert.equal(new Set(stdout.match(/^Host .*/gm)).size, 2);
    assert.match(stderr, /workers of b, which have no valid address/);
    await assert.rejects(run({ user: "me\nProxyCommand x" }), /cannot take/);
  });
});
