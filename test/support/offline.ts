/** Loaded before every test, so that no test finds the machine's own credentials or a metadata server. */
import { offlineEnv } from "../../scripts/offline";

const env = offlineEnv();
for (const key of Object.keys(process.env)) if (!(key in env)) delete process.env[key];
Object.assign(process.env, env);
