import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { stringify } from "yaml";

export interface Home {
  readonly path: string;
  /** Writes text as it is and anything else as YAML. Returns the file's path. */
  write(name: string, content: string | object): string;
}

/** Gives each test of the enclosing suite an empty home folder. */
export function useHome(): Home {
  let path = "";
  beforeEach(() => void (path = mkdtempSync(join(tmpdir(), "openstack-home-"))));
  afterEach(() => rmSync(path, { recursive: true }));
  return {
    get path() {
      return path;
    },
    write(name, content) {
      const file = join(path, name);
      mkdirSync(dirname(file), { recursive: true });
      writeFileSync(file, typeof content === "string" ? content : stringify(content));
      return file;
    },
  };
}
