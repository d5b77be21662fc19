/** The two languages of a list's `filter`: comparisons, and regular expressions. */
import { isObject } from "../json";
import { invalidField } from "./errors";

type Test = (item: unknown) => boolean;

const QUOTED = String.raw`"(?:[^"\\]|\\.)*"|'[^']*'`;
const TOKEN = new RegExp(String.raw`${QUOTED}|[!<>]=|[()=<>:]|[^\s()=<>:!"']+|\S`, "g");
const FIELD = /^[a-zA-Z][\w.-]*$/;
const MATCH = /^([\w.-]+)\s+(eq|ne)\s+(.+)$/;

function unquote(text: string): string {
  return /^(["']).*\1$/.test(text) ? text.slice(1, -1) : text;
}

function valuesAt(item: unknown, field: string): unknown[] {
  let values = [item];
  for (const key of field.split("."))
    values = values.flatMap((one) => (isObject(one) && Object.hasOwn(one, key) ? one[key] : []));
  return values.filter((value) => value !== undefined);
}

function comparison(field: string, operator: string, wanted: string): Test {
  const some =
    (holds: (value: string) => boolean): Test =>
    (item) =>
      valuesAt(item, field).some((value) => holds(String(value)));
  const order = (value: string): number => value.localeCompare(wanted, "en", { numeric: true });
  const equal = some((value) => value === wanted);
  if (operator === ":" && wanted === "*") return some(() => true);
  if (operator === "=" || operator === ":") return equal;
  if (operator === "!=") return (item) => !equal(item);
  const sign = operator.startsWith("<") ? -1 : 1;
  return some((value) => order(value) * sign > 0 || (operator.endsWith("=") && value === wanted));
}

/** OR binds more tightly than AND, which may be left out. */
function comparisons(filter: string): Test {
  const tokens: string[] = filter.match(TOKEN) ?? [];
  const take = (token: string): boolean => tokens[0] === token && Boolean(tokens.shift());
  const term = (): Test => {
    if (take("(")) {
      const inner = all();
      if (!take(")")) throw new SyntaxError();
      return inner;
    }
    const [field = "", operator = "", value = ""] = tokens.splice(0, 3);
    if (!FIELD.test(field) || !/^([!<>]?=|[<>:])$/.test(operator) || /^[()"']?$/.test(value))
      throw new SyntaxError();
    return comparison(field, operator, unquote(value));
  };
  const any = (): Test => {
    const tests = [term()];
    while (take("OR")) tests.push(term());
    return (item) => tests.some((test) => test(item));
  };
  const all = (): Test => {
    const tests = [any()];
    while (take("AND") || (tokens.length > 0 && tokens[0] !== ")")) tests.push(any());
    return (item) => tests.every((test) => test(item));
  };
  const test = all();
  if (tokens.length > 0) throw new SyntaxError();
  return test;
}

function expressions(filter: string): Test {
  const parts = filter.startsWith("(") ? filter.slice(1, -1).split(/\)\s+(?:AND\s+)?\(/) : [filter];
  const tests = parts.map((part): Test => {
    const [, field, operator, pattern = ""] = MATCH.exec(part.trim()) ?? [];
    if (!field) throw new SyntaxError();
    const whole = new RegExp(`^(?:${unquote(pattern)})$`, "s");
    return (item) =>
      valuesAt(item, field).some((value) => whole.test(String(value))) === (operator === "eq");
  });
  return (item) => tests.every((test) => test(item));
}

export function readFilter(given = ""): Test {
  const filter = given.trim();
  if (!filter) return () => true;
  try {
    return /^\(?\s*[\w.-]+\s+(eq|ne)\s/.test(filter) ? expressions(filter) : comparisons(filter);
  } catch {
    throw invalidField("filter", given, "Invalid list filter expression.");
  }
}
