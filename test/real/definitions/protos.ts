/**
 * What Google's protocol buffers add to discovery: constants, formats, and fields that exclude each
 * other. They are older than discovery, so a field that they lack is left for it to judge.
 */
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { Enum, type Field, MapField, Root, Type } from "protobufjs";
import { z } from "zod";
import { googlePackages } from "./packages";

const int64 = z.string().regex(/^-?\d+$/);
const FORMATS: Record<string, z.ZodType> = {
  string: z.string(),
  int32: z.int32(),
  int64,
  ".google.protobuf.Duration": z.string().regex(/^-?\d+(\.\d{1,9})?s$/),
  ".google.protobuf.Timestamp": z.iso.datetime({ offset: true }),
};

export function readProtos(file: string): Root {
  return Root.fromJSON(JSON.parse(readFileSync(join(googlePackages(), file), "utf8")));
}

/** With `closed`, a field that the message lacks is a problem too. */
export function protoProblems(type: Type, value: any, path: string, closed = false): string[] {
  const clashes = type.oneofsArray
    .map(({ oneof }) => oneof.filter((name) => name in value))
    .filter((given) => given.length > 1)
    .map((given) => `${path}: ${given.join(" and ")} exclude each other`);
  const inner = Object.entries<any>(value).flatMap(([name, given]) => {
    const field = type.fields[name]?.resolve() as Field | undefined;
    if (!field) return closed ? [`${path}.${name}: no such field`] : [];
    const entries = field instanceof MapField || field.repeated ? Object.values(given) : [given];
    return entries.flatMap((entry) => fieldProblems(field, entry, `${path}.${name}`, closed));
  });
  return [...clashes, ...inner];
}

function fieldProblems(
  { type, resolvedType }: Field,
  value: unknown,
  path: string,
  closed: boolean,
) {
  const format =
    resolvedType instanceof Enum
      ? z.enum(Object.keys(resolvedType.values))
      : FORMATS[resolvedType?.fullName ?? type];
  if (format) {
    const isValid = format.safeParse(value).success;
    return isValid ? [] : [`${path}: ${JSON.stringify(value)} is not a valid ${type}`];
  }
  return resolvedType instanceof Type ? protoProblems(resolvedType, value, path, closed) : [];
}
