/** The package's `vertex` namespace. */
import { customJobKind, type CustomJobState } from "../../vertex/custom-job";
import type { CustomJobArgs } from "../../vertex/fields";
import { resourceClass } from "./resource";

export type { CustomJobState } from "../../vertex/custom-job";
export type { CustomJobArgs } from "../../vertex/fields";

/** A Vertex AI training job. It runs once: only a change of its inputs or `triggers` runs it again. */
export class CustomJob extends resourceClass<CustomJobArgs, CustomJobState>(customJobKind) {}
