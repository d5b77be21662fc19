/** The arguments that declare an existing object as it is, and would make it again if it were lost. */
import type { ExportDraft } from "../lifecycle/inspection";
import type { Kind } from "../lifecycle/kind";
import type { Run } from "../run/run";
import { compare, equivalent, partsOf } from "../schema/compare";
import { type Field, type Values, valuesOf } from "../schema/fields";
import { plain, toOutputs } from "../schema/outputs";
import { describeProblems, parse } from "../schema/parse";
import { type Discovered, observeUnmanaged } from "./discover";
import { inspectionOf } from "./state";

export interface Declaration {
  args: Values;
  /** What a replacement would lack. */
  warnings: string[];
  /** Why applying it would not leave the object as it is. */
  obstacle?: string;
}

/** Leaves out whatever says no more than its absence would. */
function essentials(field: Field, value: unknown): unknown {
  const parts = partsOf(field);
  if (!parts) {
    const implied =
      field.traits.whenOmitted === "keep" ? !value : equivalent(field, undefined, value, {});
    return implied ? undefined : value;
  }
  const entries = parts
    .map(([key, part]) => [key, essentials(part, valuesOf(value)[key])])
    .filter(([, inner]) => inner !== undefined);
  return entries.length > 0 ? Object.fromEntries(entries) : undefined;
}

function obstacleTo(kind: Kind, args: Values, observed: Values): string | undefined {
  const { values: spec, problems } = parse(kind.fields, args);
  if (problems.length > 0) return describeProblems(problems);
  const changes = compare(
    kind.fields,
    spec,
    toOutputs(kind.fields, observed, { remembered: spec }),
    [],
  );
  const paths = changes.map(({ path }) => path).join(", ");
  return paths ? `no declaration matches it in ${paths}.` : undefined;
}

export function exportObject(
  { kind, live }: Discovered,
  run: Run,
  withMetadata: boolean,
): Declaration {
  const { presume, adjust, extras } = inspectionOf(kind).exporter ?? {};
  const observe = (declared: Values): Values => observeUnmanaged(kind, live, run, declared);
  const outputs = toOutputs(kind.fields, observe(presume?.(live) ?? {}), {
    remembered: {},
    ownsAll: true,
  });
  const draft: ExportDraft = {
    args: valuesOf(essentials(kind.fields, outputs)),
    withMetadata,
    warnings: [],
  };
  const obstacle = adjust?.(draft, live);
  const args = plain({
    ...valuesOf(essentials(kind.fields, plain({ ...draft.args, adopt: true }))),
    ...extras?.(live),
  });
  return {
    args,
    warnings: draft.warnings,
    obstacle: obstacle ?? obstacleTo(kind, args, observe(args)),
  };
}
