import * as pulumi from "@pulumi/pulumi";
import { tensorflow, tpu } from "pulumi-accelerators";

const config = new pulumi.Config();

// Name workers that are already running, or get a TPU's. Those are reachable only within its VPC.
const logging = new tensorflow.WorkerLogging("logging", {
  workers:
    config.getObject<string[]>("workers") ??
    new tpu.Node("trainer", { acceleratorType: "v3-8", tensorflowVersion: "2.15.0" }).hosts,
});

export const workers = logging.workers;
