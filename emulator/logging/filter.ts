/** The part of Logging's query language that following a job needs. The rest is refused. */
import { invalid } from "../google/errors";
import { parseExpression, type Test } from "../google/expression";
import type { LogEntry } from "./records";
import { nanosOf } from "./time";

type Value = string | bigint;

const OPERATORS = new Map<string, (found: Value, wanted: Value) => boolean>([
  ["=", (found, wanted) => found === wanted],
  ["<", (found, wanted) => found < wanted],
  ["<=", (found, wanted) => found <= wanted],
  [">", (found, wanted) => found > wanted],
  [">=", (found, wanted) => found >= wanted],
]);

function reader(field: string): (entry: LogEntry) => Value | undefined {
  if (field === "timestamp") return ({ timestamp }) => nanosOf(timestamp);
  if (field === "insertId") return ({ insertId }) => insertId;
  if (field === "resource.type") return ({ resource }) => resource.type;
  const label = /^resource\.labels\.(\w+)$/.exec(field)?.[1];
  if (!label) throw new SyntaxError();
  return ({ resource: { labels } }) => (Object.hasOwn(labels, label) ? labels[label] : undefined);
}

function comparison(field: string, operator: string, quoted: string): Test<LogEntry> {
  const [read, holds] = [reader(field), OPERATORS.get(operator)];
  const text = quoted.slice(1, -1).replace(/\\(.)/g, "$1");
  const wanted = field === "timestamp" ? nanosOf(text) : text;
  if (!holds || !quoted.startsWith('"') || wanted === undefined) throw new SyntaxError();
  return (entry) => {
    const found = read(entry);
    return found !== undefined && holds(found, wanted);
  };
}

export function parseFilter(filter = ""): Test<LogEntry> {
  if (!filter.trim()) return () => true;
  try {
    return parseExpression(filter, comparison);
  } catch {
    throw invalid(`The filter is not valid, or is beyond the emulator: ${filter}`);
  }
}
