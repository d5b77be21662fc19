/** What a zone offers, and the preview checks that follow from it. */
import { isDeepStrictEqual } from "node:util";
import { CloudError } from "../run/errors";
import type { Draft } from "../schema/fields";
import type { Problem } from "../schema/parse";
import type { Run } from "../run/run";
import { byLikeness, didYouMean } from "../schema/suggest";
import type { Step } from "../run/step";
import { whole } from "../google/api";
import { locationName } from "../google/standard/names";
import { tpuApi, type Version } from "./api";
import { describeShape, hardwareOf, isWrongRuntime, type Shape } from "./hardware";
import { type Located, zonesOf } from "./location";

export interface AcceleratorType {
  /** The full resource name. */
  name: string;
  /** What `acceleratorType` takes, such as `v5litepod-8`. */
  type: string;
  /** The values of `acceleratorConfig` that give this type. */
  acceleratorConfigs?: {
    /** The generation, such as `V5P`. */
    type: string;
    /** The arrangement of chips, such as `2x2x4`. */
    topology: string;
  }[];
}

export interface SoftwareVersion {
  /** The full resource name. */
  name: string;
  /** What `runtimeVersion` or `tensorflowVersion` takes. */
  version: string;
}

interface Catalogue {
  acceleratorTypes: AcceleratorType;
  runtimeVersions: SoftwareVersion;
  tensorflowVersions: SoftwareVersion;
}

/** One of a zone's lists, fetched once in a run. */
export function catalogue<K extends keyof Catalogue>(
  run: Run,
  version: Version,
  parent: string,
  collection: K,
): Promise<Catalogue[K][]> {
  return run.once(`${version} ${parent}/${collection}`, async () =>
    whole(await tpuApi(run, version).list<Catalogue[K]>(parent, collection)),
  );
}

interface Wanted extends Shape {
  runtimeVersion?: string;
  tensorflowVersion?: string;
}

type Declaration = Draft<Located & Wanted & { adopt: boolean; node: Wanted }>;

function essentials(declaration: Declaration): Draft<Wanted> & { zones: string[] } {
  const { acceleratorType, acceleratorConfig, runtimeVersion, tensorflowVersion } =
    declaration.node ?? declaration;
  return {
    acceleratorType,
    acceleratorConfig,
    runtimeVersion,
    tensorflowVersion,
    zones: zonesOf(declaration),
  };
}

/** Checks the hardware and software of a node, or of a queued resource's `node`, against its zones. */
export async function catalogueProblems(
  draft: Declaration,
  version: Version,
  step: Step,
): Promise<Problem[]> {
  const wanted = essentials(draft);
  const hardware = hardwareOf(wanted);
  if (hardware && wanted.runtimeVersion && isWrongRuntime(hardware, wanted.runtimeVersion)) {
    step.warn(
      `runtimeVersion ${wanted.runtimeVersion} does not suit ${describeShape(wanted)}: the VM may start and see no chips. Use ${hardware.runtime}.`,
    );
  }
  // What already runs stays valid when the zone stops offering it.
  const { project, adopt } = draft;
  const adopting = adopt && step.recorded.project === undefined;
  if (!project || adopting || isDeepStrictEqual(wanted, essentials(step.recorded))) return [];

  const inZone = async (zone: string): Promise<Problem[]> => {
    const parent = locationName(project, zone);
    const software = version === "v1" ? "tensorflowVersion" : "runtimeVersion";
    try {
      const [types, versions] = await Promise.all([
        catalogue(step.run, version, parent, "acceleratorTypes"),
        catalogue(step.run, version, parent, `${software}s`),
      ]);
      const listed = versions.map((one) => one.version);
      const chosen = wanted[software];
      if (chosen && !listed.includes(chosen)) {
        step.warn(
          `${software} ${chosen} is not listed in ${zone}, though unlisted ones can work.${didYouMean(chosen, listed)}`,
        );
      }
      return typeProblems(wanted, types, zone, draft.node ? "node." : "");
    } catch (error) {
      if (!(error instanceof CloudError)) throw error;
      step.warn(`Could not read what ${zone} offers, so the type is unchecked: ${error.message}`);
      return [];
    }
  };
  return (await Promise.all(wanted.zones.map(inZone))).flat();
}

function typeProblems(
  wanted: Draft<Shape>,
  offered: AcceleratorType[],
  zone: string,
  prefix: string,
): Problem[] {
  const { acceleratorType, acceleratorConfig } = wanted;
  const configs = offered.flatMap((type) => type.acceleratorConfigs ?? []);
  // A list shows one topology for each size, and others can be valid, so only the generation counts.
  const isOffered = acceleratorType
    ? offered.length === 0 || offered.some(({ type }) => type === acceleratorType)
    : configs.length === 0 ||
      !acceleratorConfig?.type ||
      configs.some(({ type }) => type === acceleratorConfig.type);
  if (isOffered) return [];
  const nearest = nearestTypes(
    wanted,
    offered.map(({ type }) => type),
  );
  return [
    {
      field: `${prefix}${acceleratorType ? "acceleratorType" : "acceleratorConfig"}`,
      reason: `${describeShape(wanted)} is not offered in ${zone}. The nearest that it offers: ${nearest.join(", ")}. Use one of those, or another zone.`,
    },
  ];
}

/** The same generation first, then the closest number of chips, then the closest spelling. */
function nearestTypes(wanted: Draft<Shape>, types: string[]): string[] {
  const hardware = hardwareOf(wanted);
  const remoteness = (acceleratorType: string): number => {
    const other = hardwareOf({ acceleratorType });
    if (!hardware) return 0;
    if (!other) return 200;
    return (
      (other.family === hardware.family ? 0 : 100) +
      Math.abs(Math.log2(other.chips / hardware.chips))
    );
  };
  return byLikeness(describeShape(wanted), types)
    .sort((a, b) => remoteness(a) - remoteness(b))
    .slice(0, 3);
}
