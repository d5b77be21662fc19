/** A project's limits on TPUs, from Cloud Quotas. The TPU API counts cores in a zone, and Compute Engine chips in a region. */
import { GoogleApi } from "../../google/api";
import { regionOf } from "../../google/compute/names";
import type { Run } from "../../run/run";

export type Api = "tpu" | "compute";

export interface QuotaInfo {
  quotaId?: string;
  /** From the most specific to the least. */
  dimensionsInfos?: {
    dimensions?: Record<string, string>;
    details?: { value?: string };
  }[];
}

export interface Asked {
  api: Api;
  /** As in `acceleratorType`. */
  generation: string;
  singleHost: boolean;
  spot: boolean;
}

const IN_TPU_API: Record<string, string> = { v6e: "V6E", v5p: "V5P", v5litepod: "V5sLitepod" };
const FAMILIES: Record<string, string> = { v6e: "ct6e", tpu7x: "tpu7x" };

function idOf({ api, generation, singleHost, spot }: Asked): RegExp {
  if (api === "tpu") {
    const serving = generation === "v5litepod" && singleHost ? "Serving" : "";
    const stem = `TPU${IN_TPU_API[generation] ?? generation}${serving}${spot ? "Preemptible" : ""}`;
    return new RegExp(`^${stem}PerProjectPer(Zone|Region)ForTPUAPI$`, "i");
  }
  const own = generation.startsWith("tpu") ? generation : `TPU-${generation}`;
  const stem = spot ? `PREEMPTIBLE-${own}` : FAMILIES[generation] ? "TPUS-PER-TPU-FAMILY" : own;
  return new RegExp(`^${stem}-per-project-(zone|region)$`, "i");
}

/** The lowest limit that applies, in the API's own unit. Infinity stands for none, and undefined for one that is not listed. */
export function limitIn(infos: QuotaInfo[], asked: Asked, zone: string): number | undefined {
  const here: Record<string, string | undefined> = {
    zone,
    region: regionOf(zone),
    tpu_family: FAMILIES[asked.generation],
  };
  const id = idOf(asked);
  const limits = infos
    .filter(({ quotaId = "" }) => id.test(quotaId))
    .flatMap(({ dimensionsInfos = [] }) => {
      const applies = dimensionsInfos.find(({ dimensions = {} }) =>
        Object.entries(dimensions).every(([key, value]) => here[key] === value.toLowerCase()),
      );
      const value = Number(applies?.details?.value ?? 0);
      return applies ? [value < 0 ? Infinity : value] : [];
    });
  return limits.length > 0 ? Math.min(...limits) : undefined;
}

export async function readQuotas(run: Run, project: string, api: Api): Promise<QuotaInfo[]> {
  const endpoint = run.settings.quotasEndpoint ?? "https://cloudquotas.googleapis.com";
  const parent = `projects/${project}/locations/global/services/${api}.googleapis.com`;
  return (await new GoogleApi(run, endpoint, "v1").list<QuotaInfo>(parent, "quotaInfos")).items;
}
