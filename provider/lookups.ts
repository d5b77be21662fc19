import * as cyborg from "./cyborg/lookups";
import type { LookupDefinition } from "./lifecycle/lookup";
import type { Field } from "./schema/fields";
import * as tpu from "./tpu/lookups";

/** Every look-up, by `module:name`. */
export const LOOKUPS = new Map<string, LookupDefinition<Field, unknown>>(
  Object.entries({ tpu, cyborg }).flatMap(([module, all]) =>
    (Object.values(all) as LookupDefinition<Field, unknown>[]).map(
      (one) => [`${module}:${one.name}`, one] as const,
    ),
  ),
);
