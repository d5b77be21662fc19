import assert from "node:assert/strict";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import ts from "typescript";
import { ROOT } from "../scripts/tools";

/** A chain of imports, those of types included, that leads back to where it began. */
function cycleIn(folder: string): string[] | undefined {
  const importsOf = (file: string) =>
    ts
      .preProcessFile(readFileSync(file, "utf8"))
      .importedFiles.filter(({ fileName }) => fileName.startsWith("."))
      .flatMap(({ fileName }) => [`${fileName}.ts`, `${fileName}/index.ts`])
      .map((name) => join(dirname(file), name))
      .filter(existsSync);
  const cleared = new Set<string>();
  function visit(files: string[], chain: string[]): string[] | undefined {
    for (const file of files.filter((one) => !cleared.has(one))) {
      if (chain.includes(file)) return [...chain.slice(chain.indexOf(file)), file];
      const cycle = visit(importsOf(file), [...chain, file]);
      if (cycle) return cycle;
      cleared.add(file);
    }
    return undefined;
  }
  const files = readdirSync(join(ROOT, folder), { recursive: true })
    .map(String)
    .filter((name) => name.endsWith(".ts"));
  return visit(
    files.map((name) => join(ROOT, folder, name)),
    [],
  )?.map((file) => relative(ROOT, file));
}

describe("imports", () => {
  for (const folder of ["emulator", "cli"]) {
    it(`have no cycle in ${folder}, or in what it imports`, () =>
      assert.deepEqual(cycleIn(folder), undefined));
  }
});
