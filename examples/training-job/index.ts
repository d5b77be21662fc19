import * as pulumi from "@pulumi/pulumi";
import { vertex } from "pulumi-accelerators";

const config = new pulumi.Config();
const imageUri = config.get("image") ?? "us-docker.pkg.dev/my-project/ml/trainer:1";
const output = config.get("output") ?? "gs://my-bucket/runs/1";

const train = new vertex.CustomJob("train", {
  jobSpec: {
    workerPoolSpecs: [
      {
        machineSpec: { machineType: "ct5lp-hightpu-4t", tpuTopology: "2x2" },
        containerSpec: {
          imageUri,
          args: ["train", "--epochs=3"],
          env: [{ name: "HF_TOKEN", value: config.getSecret("hfToken") ?? "none" }],
        },
      },
    ],
    baseOutputDirectory: { outputUriPrefix: output },
    scheduling: { timeout: "12h", restartJobOnWorkerRestart: true },
  },
  waitUntil: "SUCCEEDED",
});

// It starts once training has succeeded, and runs again whenever training does.
const evaluate = new vertex.CustomJob("evaluate", {
  jobSpec: {
    workerPoolSpecs: [
      {
        machineSpec: {
          machineType: "g2-standard-8",
          acceleratorType: "NVIDIA_L4",
          acceleratorCount: 1,
        },
        containerSpec: { imageUri, args: ["evaluate", `--model=${output}/model`] },
      },
    ],
  },
  triggers: [train.uid],
});

export const states = { train: train.state, evaluate: evaluate.state };
