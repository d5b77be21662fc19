import type { Run } from "../run/run";
import type { Field, SpecOf } from "../schema/fields";

/** A function that reads what exists. Each host offers it in its own way. */
export interface LookupDefinition<F extends Field, Result> {
  name: string;
  fields: F;
  find(args: SpecOf<F>, run: Run): Promise<Result>;
}

export function defineLookup<F extends Field, Result>(
  name: string,
  fields: F,
  find: (args: SpecOf<F>, run: Run) => Promise<Result>,
): LookupDefinition<F, Result> {
  return { name, fields, find };
}
