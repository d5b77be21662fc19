export { CustomJob, type CustomJobState } from "../../vertex/custom-job";
export type { CustomJobArgs } from "../../vertex/fields";
