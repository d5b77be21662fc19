/** Compute Engine's TPU surface: instances, and the managed groups that make slices of them. */
import type { Method } from "./call";
import { catalogueMethods } from "./catalogue";
import { groupMethods } from "./group-methods";
import { instanceEdits } from "./instance-edits";
import { instanceMethods } from "./instance-methods";
import { operationMethods } from "./operation-methods";
import { templateMethods } from "./template-methods";

export { serveCompute } from "./serve";

export const COMPUTE_METHODS: Method[] = [
  ...instanceMethods,
  ...instanceEdits,
  ...templateMethods,
  ...groupMethods,
  ...operationMethods,
  ...catalogueMethods,
];
