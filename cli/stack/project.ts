import { existsSync } from "node:fs";
import { dirname, join } from "node:path";

export const PROJECT_FILES = ["Pulumi.yaml", "Pulumi.yml", "Pulumi.json"];

/** The nearest folder, from this one up, that holds a Pulumi project. */
export function projectFolder(from: string = process.cwd()): string | undefined {
  if (PROJECT_FILES.some((name) => existsSync(join(from, name)))) return from;
  return dirname(from) === from ? undefined : projectFolder(dirname(from));
}
