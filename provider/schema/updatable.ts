/** The fields that change in place, and the update that follows from their declarations. */
import { type Change, equivalent, partsOf } from "./compare";
import { childPath, type Effect, type Field, valuesOf } from "./fields";

export interface UpdatableField {
  path: string;
  field: Field;
}

export function updatableFields(
  field: Field,
  path = "",
  inherited: Effect = "replace",
): UpdatableField[] {
  const { effect = inherited } = field.traits;
  const parts = partsOf(field);
  if (!parts) return effect === "update" ? [{ path, field }] : [];
  return parts.flatMap(([key, part]) => updatableFields(part, childPath(path, key), effect));
}

export function getPath(values: unknown, path: string): unknown {
  return path.split(".").reduce((inner, key) => valuesOf(inner)[key], values);
}

/** A copy of `values` with `value` at `path`. */
export function withPath<T>(values: T, path: string, value: unknown): T {
  const [key = "", ...rest] = path.split(".");
  const inner = rest.length > 0 ? withPath(valuesOf(values)[key], rest.join("."), value) : value;
  return { ...values, [key]: inner };
}

/** The value that each changed field must be given, by path. What `actual` already has is left out. */
export function valuesToWrite(
  fields: Field,
  spec: unknown,
  actual: unknown,
  changes: Change[],
): Map<string, unknown> {
  const writes = new Map<string, unknown>();
  for (const { path, field } of updatableFields(fields)) {
    const change = changes.find((one) => one.path === path);
    if (!change) continue;
    const [declared, current] = [getPath(spec, path), getPath(actual, path)];
    // A map is written whole, so what others have put in a shared one is sent back with ours.
    const kept = Object.entries(valuesOf(current)).filter(
      ([key]) => !change.removedKeys.includes(key),
    );
    const value = field.traits.foreignKeys
      ? { ...Object.fromEntries(kept), ...valuesOf(declared) }
      : declared;
    if (!equivalent(field, value, current, {})) writes.set(path, value);
  }
  return writes;
}
