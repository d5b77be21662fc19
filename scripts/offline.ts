import { join } from "node:path";

const CLOUD_SETTINGS = /^(GOOGLE_|GCLOUD_|CLOUDSDK_|GCE_|OS_|PULUMI_)/;
const CLOSED_PORT = "127.0.0.1:9";

/** This process's environment, without any way to an account or to Google's metadata server. */
export function offlineEnv(): Record<string, string> {
  const kept = Object.entries(process.env).filter(([key]) => !CLOUD_SETTINGS.test(key));
  return {
    ...(Object.fromEntries(kept) as Record<string, string>),
    METADATA_SERVER_DETECTION: "none",
    GCE_METADATA_HOST: CLOSED_PORT,
    GCE_METADATA_IP: CLOSED_PORT,
    GCE_METADATA_ROOT: CLOSED_PORT,
    CLOUDSDK_CORE_CHECK_GCE_METADATA: "false",
    CLOUDSDK_CONFIG: join(__dirname, "..", ".tools", "no-gcloud-config"),
  };
}
