/** What is known of each TPU generation. The service outranks it: an unknown type is never refused. */
import type { Draft } from "../schema/fields";

export interface Shape {
  acceleratorType?: string;
  acceleratorConfig?: { type: string; topology: string };
}

interface Generation {
  /** As in `acceleratorType`. */
  family: string;
  /** As in `acceleratorConfig.type`. */
  type: string;
  /** What the number in the type's name counts, for each chip. */
  unitsPerChip: number;
  runtime: string;
  multislice: boolean;
}

const BASE_RUNTIME = "tpu-ubuntu2204-base";
const LARGEST_SINGLE_HOST = 8;

const GENERATIONS: Generation[] = [
  { family: "v2", type: "V2", unitsPerChip: 2, runtime: BASE_RUNTIME, multislice: false },
  { family: "v3", type: "V3", unitsPerChip: 2, runtime: BASE_RUNTIME, multislice: false },
  { family: "v4", type: "V4", unitsPerChip: 2, runtime: BASE_RUNTIME, multislice: true },
  { family: "v5p", type: "V5P", unitsPerChip: 2, runtime: "v2-alpha-tpuv5", multislice: true },
  {
    family: "v5litepod",
    type: "V5LITE_POD",
    unitsPerChip: 1,
    runtime: "v2-alpha-tpuv5-lite",
    multislice: true,
  },
  { family: "v6e", type: "V6E", unitsPerChip: 1, runtime: "v2-alpha-tpuv6e", multislice: true },
];

export interface Hardware extends Generation {
  chips: number;
  singleHost: boolean;
}

export function hardwareOf({
  acceleratorType,
  acceleratorConfig,
}: Draft<Shape>): Hardware | undefined {
  const [, family, units] = /^(\w+)-(\d+)$/.exec(acceleratorType ?? "") ?? [];
  const generation = GENERATIONS.find((known) =>
    family ? known.family === family : known.type === acceleratorConfig?.type,
  );
  if (!generation) return undefined;
  const chips = units
    ? Number(units) / generation.unitsPerChip
    : (acceleratorConfig?.topology ?? "?")
        .split("x")
        .reduce((product, side) => product * Number(side), 1);
  if (Number.isNaN(chips)) return undefined;
  return {
    ...generation,
    chips,
    singleHost: chips * generation.unitsPerChip <= LARGEST_SINGLE_HOST,
  };
}

/** Whether `runtime` is known to be meant for another generation. The VM would boot and see no chips. */
export function isWrongRuntime(hardware: Hardware, runtime: string): boolean {
  return runtime !== hardware.runtime && GENERATIONS.some((other) => other.runtime === runtime);
}

export function describeShape({ acceleratorType, acceleratorConfig }: Draft<Shape>): string {
  return acceleratorType ?? `${acceleratorConfig?.type} ${acceleratorConfig?.topology}`;
}
