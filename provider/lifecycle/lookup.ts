import { CloudError } from "../run/errors";
import type { Run } from "../run/run";
import type { Field, SpecOf, Values } from "../schema/fields";
import { describeProblems, parse } from "../schema/parse";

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
  const { values, problems } = parse(fields, args);
  if (problems.length > 0) throw new CloudError("invalid", describeProblems(problems));
  return find(values as SpecOf<F>, run);
}
