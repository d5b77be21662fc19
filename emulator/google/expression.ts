/** The grammar that Compute Engine's and Logging's filters share: comparisons, AND, OR and parentheses. */
export type Test<T = unknown> = (item: T) => boolean;

const QUOTED = String.raw`"(?:[^"\\]|\\.)*"|'[^']*'`;
const TOKEN = new RegExp(String.raw`${QUOTED}|[!<>]=|[()=<>:]|[^\s()=<>:!"']+|\S`, "g");
const FIELD = /^[a-zA-Z][\w.-]*$/;

/**
 * OR binds more tightly than AND, which may be left out. `comparison` gets each value with its
 * quotes. A malformed filter throws a `SyntaxError`.
 */
export function parseExpression<T>(
  filter: string,
  comparison: (field: string, operator: string, value: string) => Test<T>,
): Test<T> {
  const tokens: string[] = filter.match(TOKEN) ?? [];
  const take = (token: string): boolean => tokens[0] === token && Boolean(tokens.shift());
  const term = (): Test<T> => {
    if (take("(")) {
      const inner = all();
      if (!take(")")) throw new SyntaxError();
      return inner;
    }
    const [field = "", operator = "", value = ""] = tokens.splice(0, 3);
    if (!FIELD.test(field) || !/^([!<>]?=|[<>:])$/.test(operator) || /^[()"']?$/.test(value))
      throw new SyntaxError();
    return comparison(field, operator, value);
  };
  const any = (): Test<T> => {
    const tests = [term()];
    while (take("OR")) tests.push(term());
    return (item) => tests.some((test) => test(item));
  };
  const all = (): Test<T> => {
    const tests = [any()];
    while (take("AND") || (tokens.length > 0 && tokens[0] !== ")")) tests.push(any());
    return (item) => tests.every((test) => test(item));
  };
  const test = all();
  if (tokens.length > 0) throw new SyntaxError();
  return test;
}
