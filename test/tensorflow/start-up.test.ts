import assert from "node:assert/strict";
import { sep } from "node:path";

describe("tensorflow: start-up", () => {
  it("loads neither gRPC nor protobuf before the first call", () => {
    const entries = [
      "provider/hosts/dynamic/tensorflow",
      "provider/tensorflow/worker-logging",
      "cli/commands/worker-logs",
    ];
    const files = entries.map((entry) => require.resolve(`../../${entry}`));
    const cache = { ...require.cache };
    const ours = (file: string) => files.includes(file) || file.includes(`${sep}tensorflow${sep}`);
    // Pulumi loads gRPC for itself, so what counts is who asks for it, not whether it is cached.
    const imports = new Set<NodeJS.Module>();
    try {
      for (const file of Object.keys(cache).filter(ours)) delete require.cache[file];
      for (const file of files) {
        module.require(file);
        imports.add(require.cache[file]!);
      }
    } finally {
      Object.assign(require.cache, cache);
    }
    for (const { id, children } of imports) {
      if (ours(id)) for (const child of children) imports.add(child);
    }
    const loaded = [...imports].map(({ id }) => id).join("\n");
    assert.match(loaded, /tensorflow.client\.ts/);
    assert.doesNotMatch(loaded, /grpc-js|protobufjs/);
  });
});
