/**
 * Google's JSON mapping of protocol buffers, as zod schemas: either spelling of a field is read,
 * an unknown field is refused, and default values are dropped while empty messages are kept.
 */
import { z } from "zod";
import { isObject } from "../json";
import { invalid } from "./errors";

export type Message<Shape extends z.ZodRawShape> = { [K in keyof Shape]?: z.output<Shape[K]> };

export function camelCase(name: string): string {
  return name.replace(/_([a-z])/g, (_, letter: string) => letter.toUpperCase());
}

function isDefault(value: unknown): boolean {
  return !value || (Array.isArray(value) && value.length === 0);
}

/** Clients send back whole objects that they have read, so `outputOnly` fields are ignored. */
export function message<Shape extends z.ZodRawShape>(
  shape: Shape,
  outputOnly: readonly string[] = [],
): z.ZodType<Message<Shape>> {
  const writable = (input: unknown): unknown =>
    isObject(input)
      ? Object.fromEntries(
          Object.entries(input)
            .map(([key, value]) => [camelCase(key), value ?? undefined] as const)
            .filter(([key]) => !outputOnly.includes(key)),
        )
      : input;
  return z
    .preprocess(writable, z.strictObject(shape).partial())
    .transform(
      (fields) =>
        Object.fromEntries(
          Object.entries(fields).filter(([, value]) => !isDefault(value)),
        ) as Message<Shape>,
    );
}

export function enumeration(unspecified: string, ...names: string[]): z.ZodType<string> {
  return z.enum([unspecified, ...names]).transform((name) => (name === unspecified ? "" : name));
}

export const empty = message({});
export const text = z.string();
export const texts = z.array(text);
export const flag = z.boolean();
export const textMap = z
  .record(text, text)
  .transform((map) => (Object.keys(map).length > 0 ? map : undefined));

const integer = z.union([z.int(), text.regex(/^-?\d+$/)]);
export const int32 = integer.transform(Number).pipe(z.int32());
export const int64 = integer.transform((value) => (BigInt(value) ? String(BigInt(value)) : ""));

export const duration = text
  .regex(/^\d{1,12}(\.\d{1,9})?s$/, "a duration is a number of seconds ending in 's'")
  .transform((value) => `${Number.parseFloat(value).toFixed(3).replace(".000", "")}s`);

export const timestamp = z.iso
  .datetime({ offset: true })
  .transform((value) => new Date(value).toISOString().replace(".000Z", "Z"));

export const DAY_MS = 86_400_000;

export function durationMs(value: string): number {
  return Number.parseFloat(value) * 1000;
}

export function parse<T>(schema: z.ZodType<T>, input: unknown): T {
  const result = schema.safeParse(input);
  if (result.success) return result.data;
  const problems = result.error.issues.flatMap((issue) => {
    const at = issue.path.length > 0 ? ` at '${z.core.toDotPath(issue.path)}'` : "";
    return issue.code === "unrecognized_keys"
      ? issue.keys.map((key) => `Unknown name "${key}"${at}: Cannot find field.`)
      : [`Invalid value${at}: ${issue.message}.`];
  });
  throw invalid(`Invalid JSON payload received. ${problems.join(" ")}`);
}

export function checkOneOf<T extends object>(fields: T | undefined, ...keys: (keyof T)[]): void {
  const present = keys.filter((key) => fields?.[key] !== undefined);
  if (present.length > 1) throw invalid(`Only one of ${present.join(", ")} may be set.`);
}

export function checkLabels(labels: Record<string, string> = {}, maxLength = 63): void {
  const refuse = (problem: string): never => {
    throw invalid(`resource labels are invalid: ${problem}`);
  };
  if (Object.keys(labels).length > 64) refuse("at most 64 are allowed");
  for (const [key, value] of Object.entries(labels)) {
    if (!/^[\p{Ll}\p{Lo}]/u.test(key)) refuse(`key "${key}" must start with a lower-case letter`);
    for (const part of [key, value]) {
      const character = /[^\p{Ll}\p{Lo}\p{N}_-]/u.exec(part)?.[0];
      if (character) refuse(`"${part}" contains invalid character '${character}' (key "${key}")`);
      if ([...part].length > maxLength) refuse(`"${part}" is over ${maxLength} characters long`);
    }
  }
}
