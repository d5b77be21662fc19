import { npmEnv } from "../../../scripts/tools";

/** Installs Google's own packages that carry its definitions, and returns their `node_modules`. */
export const googlePackages = () =>
  npmEnv(
    "google-definitions",
    "googleapis@190.0.0",
    "@google-cloud/tpu@3.8.1",
    "@google-cloud/aiplatform@7.4.0",
    "google-gax@4.6.1",
  );

/** The same for Cloud Quotas, which `googleapis` lacks. */
export const quotaPackages = () =>
  npmEnv("google-quota-definitions", "@google-cloud/cloudquotas@2.4.0");
