import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { ROOT } from "../../scripts/tools";

/** The cells of the table under one of a page's headings, row by row, without the header. */
export function documentedRows(page: string, heading: string): string[][] {
  const sections = readFileSync(join(ROOT, "docs", page), "utf8").split(/^#+ /m);
  const section = sections.find((text) => text.startsWith(`${heading}\n`));
  assert.ok(section, `docs/${page} has no heading "${heading}".`);
  const lines = section.split("\n").filter((line) => line.startsWith("|"));
  return lines.slice(2).map((line) =>
    line
      .split("|")
      .slice(1, -1)
      .map((cell) => cell.trim()),
  );
}

/** The code spans in a cell. */
export const codeIn = (cell = "") => [...cell.matchAll(/`(.+?)`/g)].map(([, code]) => code!);
