import type { Run } from "../run/run";
import type { Field, SpecOf, Values } from "../schema/fields";
import { checked } from "../schema/parse";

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

export async function lookUp<F extends Field, Result>(
  { fields, find }: LookupDefinition<F, Result>,
  args: Values,
  run: Run,
): Promise<Result> {
  return find(checked(fields, args), run);
}
