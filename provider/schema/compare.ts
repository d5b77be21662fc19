import { isDeepStrictEqual } from "node:util";
import { childPath, type Effect, type Field, type Values, valuesOf } from "./fields";
import { hasUnknown, isUnknown } from "./parse";

export interface Change {
  path: string;
  effect: "replace" | "update";
  /** The new value is not known yet, so it may turn out to be no change. */
  unknown: boolean;
  replaceIfUnknown: boolean;
  /** The keys to take out of a shared map. */
  removedKeys: string[];
}

/** The paths that a program has declared, or "all" for an object that holds nothing but ours. */
export type Managed = readonly string[] | "all";

/** An object's fields, unless it is compared as one value. */
export function partsOf({ traits }: Field): [string, Field][] | undefined {
  return traits.children && !traits.same ? Object.entries(traits.children) : undefined;
}

export function declaredPaths(field: Field, declared: unknown, path = ""): string[] {
  if (declared === undefined) return [];
  const parts = partsOf(field);
  if (!parts) return [path];
  return parts.flatMap(([key, part]) =>
    declaredPaths(part, valuesOf(declared)[key], childPath(path, key)),
  );
}

/** Whether two values of a field mean the same. Services drop false, zero and empty values. */
export function equivalent(
  field: Field,
  declared: unknown,
  actual: unknown,
  all: Values,
  spec: Values = {},
): boolean {
  const { same, absent, item, key, children, whenOmitted } = field.traits;
  if (declared === undefined && whenOmitted === "keep") return true;
  const [left, right] = [declared ?? absent, actual ?? absent];
  if (same) return same(left as never, right as never, all, spec);
  if (children) {
    return Object.entries(children).every(([name, child]) =>
      equivalent(child, valuesOf(left)[name], valuesOf(right)[name], all, spec),
    );
  }
  if (!item) return isDeepStrictEqual(left || undefined, right || undefined);
  const [ours, theirs] = [left, right].map((entries) =>
    key ? valuesOf(entries) : { ...(entries as object) },
  ) as [Values, Values];
  return (
    Object.keys(ours).length === Object.keys(theirs).length &&
    Object.keys(ours).every(
      (name) =>
        Object.hasOwn(theirs, name) && equivalent(item, ours[name], theirs[name], all, spec),
    )
  );
}

/** What differs between a declaration and a resource's outputs, among the things that it manages. */
export function compare(fields: Field, spec: Values, outputs: Values, managed: Managed): Change[] {
  function walk(
    field: Field,
    [declared, actual]: [unknown, unknown],
    path: string,
    inherited: Effect,
    alwaysCompared: boolean,
  ): Change[] {
    const { effect = inherited, whenOmitted, foreignKeys, replaceIfUnknown = false } = field.traits;
    if (effect === "none" || (declared === undefined && whenOmitted === "keep")) return [];
    const strict = alwaysCompared || whenOmitted === "compare";
    const parts = isUnknown(declared) ? undefined : partsOf(field);
    if (parts) {
      return parts.flatMap(([key, part]) =>
        walk(
          part,
          [valuesOf(declared)[key], valuesOf(actual)[key]],
          childPath(path, key),
          effect,
          strict,
        ),
      );
    }
    if (declared === undefined && !strict && !managed.includes(path)) return [];
    const unknown = hasUnknown(declared);
    const uneven = (outputs.unevenFields as string[] | undefined)?.includes(path);
    if (!unknown && !uneven && equivalent(field, declared, actual, outputs, spec)) return [];
    const removedKeys = Object.keys(foreignKeys ? valuesOf(actual) : {}).filter(
      (key) => !Object.hasOwn(valuesOf(declared), key),
    );
    return [{ path, effect, unknown, replaceIfUnknown, removedKeys }];
  }
  return walk(fields, [spec, outputs], "", "replace", managed === "all");
}

export function replacing(changes: Change[]): Change[] {
  return changes.filter(({ effect }) => effect === "replace");
}
