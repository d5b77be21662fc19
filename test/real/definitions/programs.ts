/** Declarations that between them set every argument that reaches Google. */
import { job, node, POOL, request, slice, vm } from "../../support/declare";
import { type Program, PROJECT, ZONE } from "../../support/stack";

const kmsKeyName = `projects/${PROJECT}/locations/us-central1/keyRings/ring/cryptoKeys/key`;
const sourceDisk = `projects/${PROJECT}/zones/${ZONE}/disks/data`;
const serviceAccount = `runner@${PROJECT}.iam.gserviceaccount.com`;
const network = {
  network: "net",
  subnetwork: "sub",
  enableExternalIps: true,
  canIpForward: true,
  queueCount: 4,
};
const inHours = (hours: number) => new Date(Date.now() + hours * 3_600_000).toISOString();

const fullNode = {
  description: "Everything",
  labels: { team: "a" },
  metadata: { "startup-script": "true" },
  tags: ["one"],
  networkConfig: network,
  cidrBlock: "10.240.1.0/29",
  dataDisks: [{ sourceDisk, mode: "READ_ONLY" }],
  schedulingConfig: { preemptible: false, reserved: false, spot: false },
  serviceAccount: {
    email: serviceAccount,
    scope: ["https://www.googleapis.com/auth/cloud-platform"],
  },
  shieldedInstanceConfig: { enableSecureBoot: true },
  bootDiskConfig: { customerEncryptionKey: { kmsKeyName } },
};
const byTopology = {
  acceleratorType: undefined,
  acceleratorConfig: { type: "V5LITE_POD", topology: "2x4" },
  networkConfigs: [network, { network: "second" }],
};
const { cidrBlock, schedulingConfig, ...fullSlice } = fullNode;
const oneHost = { ...fullSlice, acceleratorType: "v5p-8", name: "host" };
const legacy = {
  zone: "us-central1-b",
  description: "Everything",
  labels: { team: "a" },
  network: "net",
  cidrBlock: "10.240.2.0/29",
  useServiceNetworking: false,
  schedulingConfig: { preemptible: false, reserved: false },
};

/** Each of `alpha`'s fields moves a request to API v2alpha1. */
function requests(prefix: string, alpha: object): Program {
  const variants = [
    {
      node: fullNode,
      guaranteed: { minDuration: "1h" },
      queueingPolicy: { validUntilDuration: "6h" },
    },
    { node: byTopology, spot: true, queueingPolicy: { validUntilTime: inHours(6) } },
    { sliceCount: 2, nodeIdPrefix: `${prefix}-slice`, reservationName: "held" },
    { queueingPolicy: { validAfterDuration: "1h" }, waitUntil: "SUBMITTED" },
    { queueingPolicy: { validAfterTime: inHours(1) }, waitUntil: "SUBMITTED" },
    {
      queueingPolicy: { validAfterDuration: "1h", validUntilDuration: "2h" },
      waitUntil: "SUBMITTED",
    },
  ];
  return Object.fromEntries(
    variants.map((args, at) => [`${prefix}-${at}`, request({ ...args, ...alpha })]),
  );
}

const program = { args: ["--epochs=3"], env: [{ name: "MODE", value: "fast" }] };
const fullJob = {
  labels: { team: "a" },
  encryptionSpec: { kmsKeyName },
  waitUntil: "RUNNING",
  jobSpec: {
    workerPoolSpecs: [
      {
        machineSpec: {
          machineType: "a2-highgpu-1g",
          acceleratorType: "NVIDIA_TESLA_A100",
          acceleratorCount: 1,
          gpuPartitionSize: "1g.5gb",
          reservationAffinity: {
            reservationAffinityType: "SPECIFIC_RESERVATION",
            key: "name",
            values: ["held"],
          },
        },
        containerSpec: { imageUri: "trainer:1", command: ["train"], ...program },
        diskSpec: { bootDiskType: "pd-ssd", bootDiskSizeGb: 200 },
        nfsMounts: [{ server: "10.0.0.9", path: "/data", mountPoint: "data" }],
        lustreMounts: [
          { instanceIp: "10.0.0.8", volumeHandle: "volume", filesystem: "fs", mountPoint: "fs" },
        ],
      },
      {},
      {
        machineSpec: POOL.machineSpec,
        replicaCount: 2,
        pythonPackageSpec: {
          executorImageUri: "python:1",
          packageUris: ["gs://bucket/a.tgz"],
          pythonModule: "train",
          ...program,
        },
      },
    ],
    scheduling: {
      timeout: "12h",
      restartJobOnWorkerRestart: true,
      disableRetries: false,
      strategy: "FLEX_START",
      maxWaitDuration: "1h",
    },
    serviceAccount,
    network: "projects/123456789012/global/networks/net",
    reservedIpRanges: ["range"],
    baseOutputDirectory: { outputUriPrefix: "gs://bucket/runs" },
    tensorboard: `projects/${PROJECT}/locations/us-central1/tensorboards/1`,
    enableWebAccess: true,
    enableDashboardAccess: true,
    experiment: "experiment",
    experimentRun: "run",
    models: ["model"],
    persistentResourceId: "pool",
    protectedArtifactLocationId: "us-central1",
  },
};
const tpuJobSpec = {
  workerPoolSpecs: [
    { ...POOL, machineSpec: { machineType: "ct5lp-hightpu-4t", tpuTopology: "2x2" } },
  ],
  pscInterfaceConfig: {
    networkAttachment: "attachment",
    dnsPeeringConfigs: [{ domain: "corp.example.", targetProject: PROJECT, targetNetwork: "net" }],
  },
};

export const everything = (desiredState?: string): Program => ({
  vm: vm({ ...fullNode, name: "vm", desiredState }),
  topology: vm(byTopology),
  legacy: node({ ...legacy, name: "legacy", desiredState }),
  ...requests("stable", {}),
  ...requests("alpha", { runDuration: { maxRunDuration: "24h" } }),
  flex: request({ provisioningModel: "FLEX_START", runDuration: { terminationTime: inHours(24) } }),
  placed: request({ sliceCount: 2, workloadType: "THROUGHPUT_OPTIMIZED" }),
  cheap: request({ bestEffort: true }),
  reserved: request({ guaranteed: { reserved: true } }),
  bound: vm({
    schedulingConfig: {
      ...fullNode.schedulingConfig,
      provisioningModel: "RESERVATION_BOUND",
      reservationName: `projects/${PROJECT}/locations/${ZONE}/reservations/held`,
    },
  }),
  host: slice(oneHost),
  hosts: slice({ ...fullSlice, reservationName: "held" }),
  flexHost: slice({
    acceleratorType: "v6e-8",
    zone: "us-east5-a",
    provisioningModel: "FLEX_START",
    runDuration: { maxRunDuration: "1h" },
  }),
  job: job(fullJob),
  tpuJob: job({ jobSpec: tpuJobSpec }),
});

/** What to lay over `everything` to change all that can change in place. */
export const changes = (): Program => ({
  vm: vm({
    ...fullNode,
    name: "vm",
    description: "Changed",
    labels: { team: "b" },
    metadata: {},
    tags: ["two"],
    dataDisks: [],
    networkConfig: { ...network, enableExternalIps: false },
    desiredState: "STOPPED",
  }),
  host: slice({
    ...oneHost,
    description: "Changed",
    labels: { team: "b" },
    metadata: {},
    tags: ["two"],
    dataDisks: [{ sourceDisk: "other", mode: "READ_ONLY" }],
  }),
  legacy: node({ ...legacy, name: "legacy", tensorflowVersion: "2.13.0", desiredState: "STOPPED" }),
});
