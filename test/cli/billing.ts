import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { useStandIn } from "./stand-in";

/** A stand-in stack that has the emulator's prices and quota, and an empty cache. */
export function usePrices() {
  const world = useStandIn();
  const { XDG_CACHE_HOME } = process.env;
  beforeEach(() => {
    const { url } = world.emulator;
    Object.assign(world.engine.settings, { billingEndpoint: url, quotasEndpoint: url });
    process.env.XDG_CACHE_HOME = mkdtempSync(join(tmpdir(), "cache-"));
  });
  afterEach(() => {
    rmSync(process.env.XDG_CACHE_HOME!, { recursive: true });
    if (XDG_CACHE_HOME) process.env.XDG_CACHE_HOME = XDG_CACHE_HOME;
    else delete process.env.XDG_CACHE_HOME;
  });
  return world;
}
