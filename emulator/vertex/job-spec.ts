/**
 * What a custom job may hold, and what the service fills in. The fields, limits, TPU rules and
 * default disk are documented or recorded. Inferred: that each rule is an INVALID_ARGUMENT at create.
 */
import { z } from "zod";
import { invalid } from "../google/errors";
import { checkLabels, checkOneOf, DAY_MS, duration, durationMs, parse } from "../google/proto";
import { enumeration, flag, int32, int64, message, text, textMap, texts } from "../google/proto";

const GPUS =
  "TESLA_K80 TESLA_P100 TESLA_V100 TESLA_P4 TESLA_T4 TESLA_A100 A100_80GB L4 H100_80GB H100_MEGA_80GB H200_141GB B200 GB200 RTX_PRO_6000";

const env = z.array(message({ name: text, value: text })).max(100);

const workerPool = message({
  containerSpec: message({ args: texts, command: texts, env, imageUri: text }),
  diskSpec: message({ bootDiskSizeGb: int32, bootDiskType: text }),
  lustreMounts: z.array(
    message({ filesystem: text, instanceIp: text, mountPoint: text, volumeHandle: text }),
  ),
  machineSpec: message({
    acceleratorCount: int32,
    acceleratorType: enumeration(
      "ACCELERATOR_TYPE_UNSPECIFIED",
      ...GPUS.split(" ").map((model) => `NVIDIA_${model}`),
      ...["TPU_V2", "TPU_V3", "TPU_V4_POD", "TPU_V5_LITEPOD"],
    ),
    gpuPartitionSize: text,
    machineType: text,
    reservationAffinity: message({
      key: text,
      reservationAffinityType: enumeration(
        "TYPE_UNSPECIFIED",
        ...["NO_RESERVATION", "ANY_RESERVATION", "SPECIFIC_RESERVATION"],
      ),
      values: texts,
    }),
    tpuTopology: text,
  }),
  nfsMounts: z.array(message({ mountPoint: text, path: text, server: text })),
  pythonPackageSpec: message({
    args: texts,
    env,
    executorImageUri: text,
    packageUris: texts.max(100),
    pythonModule: text,
  }),
  replicaCount: int64,
});

const jobSpec = message({
  baseOutputDirectory: message({ outputUriPrefix: text }),
  enableDashboardAccess: flag,
  enableWebAccess: flag,
  experiment: text,
  experimentRun: text,
  models: texts,
  network: text,
  persistentResourceId: text,
  protectedArtifactLocationId: text,
  pscInterfaceConfig: message({
    dnsPeeringConfigs: z.array(message({ domain: text, targetNetwork: text, targetProject: text })),
    networkAttachment: text,
  }),
  reservedIpRanges: texts,
  scheduling: message({
    disableRetries: flag,
    maxWaitDuration: duration,
    restartJobOnWorkerRestart: flag,
    strategy: enumeration(
      "STRATEGY_UNSPECIFIED",
      ...["ON_DEMAND", "LOW_COST", "STANDARD", "SPOT", "FLEX_START"],
    ),
    timeout: duration,
  }),
  serviceAccount: text,
  tensorboard: text,
  workerPoolSpecs: z.array(workerPool),
});

const customJob = message(
  {
    displayName: text.max(128),
    encryptionSpec: message({ kmsKeyName: text }),
    jobSpec,
    labels: textMap,
  },
  "name state error createTime startTime endTime updateTime satisfiesPzi satisfiesPzs webAccessUris".split(
    " ",
  ),
);

export type JobFields = z.output<typeof customJob>;
type JobSpec = z.output<typeof jobSpec>;
type WorkerPool = z.output<typeof workerPool>;

const DEFAULT_TIMEOUT_MS = 7 * DAY_MS;

export function timeoutMs(spec: JobSpec = {}): number {
  return durationMs(spec.scheduling?.timeout ?? "0s") || DEFAULT_TIMEOUT_MS;
}

export function fieldError(field: string, problem: string): Error {
  return invalid(`List of found errors:\t1.Field: ${field}; Message: ${problem}\t`);
}

function demand(holds: unknown, field: string, problem = "Required field is not set."): void {
  if (!holds) throw fieldError(field, problem);
}

function checkMachine(pool: WorkerPool, field: string, spec: JobSpec): void {
  const { machineType = "", tpuTopology, acceleratorType } = pool.machineSpec ?? {};
  const { acceleratorCount: count = 0 } = pool.machineSpec ?? {};
  demand(machineType, `${field}.machine_type`);
  demand(
    acceleratorType ? count > 0 : count === 0,
    `${field}.accelerator_count`,
    "An accelerator type and a count must be given together.",
  );
  const early = machineType === "cloud-tpu";
  const byTopology = /^(ct\d|tpu\d)/.test(machineType);
  demand(
    early === ["TPU_V2", "TPU_V3"].includes(acceleratorType ?? ""),
    `${field}.accelerator_type`,
    "TPU_V2 and TPU_V3 go with the machine type cloud-tpu, which takes no other.",
  );
  demand(
    byTopology === Boolean(tpuTopology),
    `${field}.tpu_topology`,
    "A topology is required for TPU v5e and later, and allowed for nothing else.",
  );
  if (!early && !byTopology) return;
  demand(
    !early || count === 8 || (count >= 32 && count % 32 === 0),
    `${field}.accelerator_count`,
    "The count must be 8 or a multiple of 32.",
  );
  demand(
    spec.workerPoolSpecs?.length === 1 && (pool.replicaCount ?? "1") === "1",
    "job_spec.worker_pool_specs",
    "A TPU job has one worker pool with one replica.",
  );
}

function completePool(pool: WorkerPool, index: number, spec: JobSpec): WorkerPool {
  // A pool's position gives its role, so an empty one skips a role.
  if (index > 0 && Object.keys(pool).length === 0) return pool;
  const field = `job_spec.worker_pool_specs[${index}]`;
  checkMachine(pool, `${field}.machine_spec`, spec);
  checkOneOf(pool, "containerSpec", "pythonPackageSpec");
  const python = pool.pythonPackageSpec;
  if (python) {
    const complete = python.executorImageUri && python.packageUris && python.pythonModule;
    demand(complete, `${field}.python_package_spec`, "Image, packages and module are required.");
  } else {
    demand(pool.containerSpec?.imageUri, `${field}.container_spec.image_uri`);
  }
  const hyperdisk = /^(a3-ultragpu|a4)/.test(pool.machineSpec?.machineType ?? "");
  const bootDiskType = hyperdisk ? "hyperdisk-balanced" : "pd-ssd";
  return { ...pool, diskSpec: { bootDiskType, bootDiskSizeGb: 100, ...pool.diskSpec } };
}

function checkScheduling(spec: JobSpec): void {
  const flexStart = spec.scheduling?.strategy === "FLEX_START";
  demand(
    flexStart || !spec.scheduling?.maxWaitDuration,
    "job_spec.scheduling.max_wait_duration",
    "Only a FLEX_START job has a wait.",
  );
  demand(
    !flexStart || timeoutMs(spec) <= DEFAULT_TIMEOUT_MS,
    "job_spec.scheduling.timeout",
    "A FLEX_START job may run for at most 7 days.",
  );
}

export function readJob(body: unknown): JobFields {
  const job = parse(customJob, body);
  const spec = job.jobSpec ?? {};
  demand(job.displayName, "display_name");
  demand(spec.workerPoolSpecs, "job_spec.worker_pool_specs");
  demand(
    !spec.network || /^projects\/\d+\/global\/networks\/[^/]+$/.test(spec.network),
    "job_spec.network",
    "Expected projects/NUMBER/global/networks/NAME.",
  );
  checkLabels(job.labels, 64);
  checkScheduling(spec);
  spec.workerPoolSpecs = spec.workerPoolSpecs?.map((pool, i) => completePool(pool, i, spec));
  if (spec.scheduling?.disableRetries) delete spec.scheduling.restartJobOnWorkerRestart;
  const output = spec.baseOutputDirectory;
  if (output?.outputUriPrefix?.endsWith("/") === false) output.outputUriPrefix += "/";
  return job;
}
