export { CustomJob, type CustomJobState } from "./custom-job";
export type { CustomJobArgs } from "./fields";
