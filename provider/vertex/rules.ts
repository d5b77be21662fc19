/** The fields of a job that must go together, which the service would refuse with little explanation. */
import type { Draft } from "../schema/fields";
import { type Problem, when } from "../schema/parse";
import { HOUR } from "../run/run";
import { durationMs } from "../schema/scalars";
import type { Step } from "../run/step";
import type { JobSpec, WorkerPool } from "./fields";

type Spec = Draft<JobSpec["jobSpec"]>;
type Pool = Draft<WorkerPool>;
type Machine = NonNullable<Pool["machineSpec"]>;

const POOLS = "jobSpec.workerPoolSpecs";
const LONGEST_FLEX_START = 7 * 24 * HOUR;

/** The topology that a machine type allows, where it allows only one. */
const ONLY_TOPOLOGY: Record<string, string> = { "1t": "1x1", "8t": "2x4" };

const takesTopology = ({ machineType = "" }: Machine): boolean => /^(ct\d|tpu\d)/.test(machineType);
const isLegacyTpu = ({ machineType }: Machine): boolean => machineType === "cloud-tpu";
const isTpu = (machine: Machine = {}): boolean => takesTopology(machine) || isLegacyTpu(machine);

function isTpuPod(machine: Machine = {}): boolean {
  if (isLegacyTpu(machine)) return (machine.acceleratorCount ?? 0) > 8;
  const chips = (machine.tpuTopology ?? "0")
    .split("x")
    .reduce((product, side) => product * Number(side), 1);
  return chips > Number(/-(\d+)t$/.exec(machine.machineType ?? "")?.[1]);
}

function machineProblems(machine: Machine, at: string): Problem[] {
  const {
    machineType = "",
    acceleratorType,
    acceleratorCount,
    tpuTopology,
    reservationAffinity: reservation,
  } = machine;
  const [type, count, topology, kind] = [
    "acceleratorType",
    "acceleratorCount",
    "tpuTopology",
    "machineType",
  ].map((key) => `${at}.${key}`) as [string, string, string, string];
  const legacyType = /^TPU_V[23]$/.test(acceleratorType ?? "");
  const only = /^ct(5lp|6e)-/.test(machineType)
    ? ONLY_TOPOLOGY[machineType.split("-").at(-1) ?? ""]
    : undefined;
  return [
    ...when(
      acceleratorType && !acceleratorCount,
      count,
      `is required with acceleratorType ${acceleratorType}. Say how many each machine has.`,
    ),
    ...when(
      acceleratorCount && !acceleratorType,
      type,
      "is required with acceleratorCount. Name the accelerator, such as NVIDIA_L4.",
    ),
    ...when(
      isLegacyTpu(machine) && !acceleratorType?.startsWith("TPU_"),
      type,
      "must be TPU_V2 or TPU_V3 on the machine type cloud-tpu.",
    ),
    ...when(legacyType && !isLegacyTpu(machine), kind, `must be cloud-tpu for ${acceleratorType}.`),
    ...when(
      legacyType && acceleratorCount && acceleratorCount !== 8 && acceleratorCount % 32 !== 0,
      count,
      `must be 8, or a multiple of 32 for a pod, on ${acceleratorType}.`,
    ),
    ...when(
      takesTopology(machine) && !tpuTopology,
      topology,
      `is required on ${machineType}. Give one such as ${only ?? "2x2"}.`,
    ),
    ...when(
      only && tpuTopology && tpuTopology !== only,
      topology,
      `must be ${only} on ${machineType}. Larger slices use the 4t machine type.`,
    ),
    ...when(
      tpuTopology && /^(cloud-tpu|[a-z]\d+[a-z]?-)/.test(machineType) && !takesTopology(machine),
      topology,
      `does not apply to ${machineType}. Remove it, or use a TPU machine type such as ct5lp-hightpu-4t.`,
    ),
    ...when(
      reservation?.reservationAffinityType === "SPECIFIC_RESERVATION" &&
        !(reservation.key && reservation.values?.length),
      `${at}.reservationAffinity`,
      "needs key and values for SPECIFIC_RESERVATION.",
    ),
  ];
}

function poolProblems(pool: Pool | undefined, index: number): Problem[] {
  if (!pool || (index > 0 && Object.keys(pool).length === 0)) return [];
  const at = `${POOLS}[${index}]`;
  const { machineSpec, containerSpec, pythonPackageSpec, replicaCount = 1 } = pool;
  return [
    ...when(!machineSpec, `${at}.machineSpec`, "is required. Give at least a machineType."),
    ...when(
      !containerSpec && !pythonPackageSpec,
      `${at}.containerSpec`,
      "is required, unless pythonPackageSpec is given.",
      `${at}.pythonPackageSpec`,
    ),
    ...when(
      containerSpec && pythonPackageSpec,
      `${at}.pythonPackageSpec`,
      "cannot be combined with containerSpec. Keep one of them.",
    ),
    ...when(
      isTpu(machineSpec) && replicaCount !== 1,
      `${at}.replicaCount`,
      "must be 1 for a TPU, however many hosts it has. Choose the size with the topology or the count.",
    ),
    ...when(
      index === 0 && !isTpu(machineSpec) && replicaCount !== 1,
      `${at}.replicaCount`,
      "must be 1, since the first pool is the chief. Put the other replicas in a second pool.",
    ),
    ...machineProblems(machineSpec ?? {}, `${at}.machineSpec`),
  ];
}

function schedulingProblems(
  { scheduling = {}, workerPoolSpecs = [] }: Spec,
  step: Step,
): Problem[] {
  const { strategy, timeout, maxWaitDuration, disableRetries, restartJobOnWorkerRestart } =
    scheduling;
  const at = "jobSpec.scheduling";
  const flexible = strategy === "FLEX_START";
  if (disableRetries && restartJobOnWorkerRestart)
    step.warn(
      `${at}.disableRetries overrides restartJobOnWorkerRestart, which will have no effect.`,
    );
  if (flexible && workerPoolSpecs.some((pool) => isTpu(pool?.machineSpec)))
    step.warn(`${at}.strategy FLEX_START is documented for GPUs only.`);
  return [
    ...when(
      maxWaitDuration && !flexible,
      `${at}.maxWaitDuration`,
      "applies only to the strategy FLEX_START. Set that, or remove this.",
      `${at}.strategy`,
    ),
    ...when(
      flexible && (durationMs(timeout ?? "") ?? 0) > LONGEST_FLEX_START,
      `${at}.timeout`,
      "must be seven days or less with FLEX_START.",
    ),
    ...when(
      strategy === "SPOT" && workerPoolSpecs.some((pool) => isTpuPod(pool?.machineSpec)),
      `${at}.strategy`,
      "cannot be SPOT for a TPU pod. Use a single host, or STANDARD.",
    ),
  ];
}

export function jobProblems(spec: Spec, step: Step): Problem[] {
  const pools = spec.workerPoolSpecs;
  return [
    ...when(pools?.length === 0, POOLS, "must hold at least one pool."),
    ...when(
      pools && pools.length > 1 && pools.some((pool) => isTpu(pool?.machineSpec)),
      POOLS,
      "must hold exactly one pool for a TPU job. Remove the others.",
    ),
    ...(pools ?? []).flatMap(poolProblems),
    ...schedulingProblems(spec, step),
    ...when(
      spec.tensorboard && !(spec.serviceAccount && spec.baseOutputDirectory),
      "jobSpec.tensorboard",
      "needs serviceAccount and baseOutputDirectory. Add them.",
      "jobSpec.serviceAccount",
      "jobSpec.baseOutputDirectory",
    ),
  ];
}
