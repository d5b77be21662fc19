/**
 * Accelerator types and where they are offered, from Google's documentation.
 * Inferred: the topologies of v2 and v3, and those of v4 and v5p beyond 256 cores.
 */
import type { Cloud } from "../google/cloud";

export interface Hardware {
  type: string;
  /** The N of the type's name, which is what quota counts. */
  size: number;
  hosts: number;
  config: { type: string; topology: string };
}

type Topologies = Record<number, string>;

const V2: Topologies = { 8: "2x2", 32: "4x4", 128: "8x8", 256: "8x16", 512: "16x16" };
const V3: Topologies = { ...V2, 64: "4x8", 1024: "16x32", 2048: "32x32" };
const CUBES: Topologies = {
  ...{ 8: "2x2x1", 16: "2x2x2", 32: "2x2x4", 64: "2x4x4", 128: "4x4x4", 256: "4x4x8" },
  ...{ 512: "4x8x8", 1024: "8x8x8", 2048: "8x8x16", 4096: "8x16x16" },
};
const GRIDS: Topologies = {
  ...{ 1: "1x1", 4: "2x2", 8: "2x4", 16: "4x4" },
  ...{ 32: "4x8", 64: "8x8", 128: "8x16", 256: "16x16" },
};

function family(name: string, type: string, topologies: Topologies, perHost: number): Hardware[] {
  return Object.entries(topologies).map(([digits, topology]) => {
    const size = Number(digits);
    const hosts = size <= 8 ? 1 : size / perHost;
    return { type: `${name}-${size}`, size, hosts, config: { type, topology } };
  });
}

const v2 = family("v2", "V2", V2, 8);
const v3 = family("v3", "V3", V3, 8);
const v4 = family("v4", "V4", CUBES, 8);
const v5p = family("v5p", "V5P", CUBES, 8);
const v5e = family("v5litepod", "V5LITE_POD", GRIDS, 4);
const v6e = family("v6e", "V6E", GRIDS, 4);

const single = (types: Hardware[]): Hardware[] => types.filter(({ hosts }) => hosts === 1);
const pods = (types: Hardware[]): Hardware[] => types.filter(({ hosts }) => hosts > 1);

const OFFERS = new Map(
  Object.entries({
    "asia-east1-c": single(v2),
    "asia-northeast1-b": v6e,
    "europe-west4-a": [...v2, ...v3, ...v6e],
    "europe-west4-b": [...v5p, ...v5e],
    "southamerica-west1-a": v6e,
    "us-central1-a": [...pods(v2), ...single(v3), ...v5p, ...v5e],
    "us-central1-b": [...single(v2), ...single(v3), ...v6e],
    "us-central1-c": single(v2),
    "us-central2-b": v4,
    "us-east1-d": v6e,
    "us-east5-a": [...v5p, ...v6e],
    "us-east5-b": v6e,
    "us-south1-a": v5e,
    "us-south1-ai1b": v6e,
    "us-west1-c": v5e,
    "us-west4-a": v5e,
  }),
);

export const HARDWARE = [...v2, ...v3, ...v4, ...v5p, ...v5e, ...v6e];

/** v2 and v3 are the only generations in API v1, and the only ones without multislice. */
export function isEarlyGeneration({ config }: Hardware): boolean {
  return config.type === "V2" || config.type === "V3";
}

export function tpuZones({ state }: Cloud): string[] {
  return [...new Set([...OFFERS.keys(), ...Object.keys(state.extraTypes)])];
}

export function offeredIn({ state }: Cloud, zone: string): Hardware[] {
  const usual = OFFERS.get(zone) ?? [];
  const extra = state.extraTypes[zone] ?? [];
  return HARDWARE.filter((hardware) => usual.includes(hardware) || extra.includes(hardware.type));
}
