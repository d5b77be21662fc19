/** Finds and reads clouds.yaml and its companions, where openstacksdk looks for them. */
import { accessSync, constants, readFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { CloudError } from "../run/errors";
import { type Values, valuesOf } from "../schema/fields";

export interface ConfigFile {
  path: string;
  content: Values;
}

export function homeOf(env: NodeJS.ProcessEnv): string {
  return env.HOME || homedir();
}

/** The first readable file called `stem`, trying `preferred` before the usual folders. */
export function readConfigFile(
  env: NodeJS.ProcessEnv,
  stem: string,
  preferred?: string,
): ConfigFile | undefined {
  const usual = searchFolders(env).flatMap((folder) =>
    ["yaml", "yml", "json"].map((extension) => join(folder, `${stem}.${extension}`)),
  );
  const path = [...(preferred ? [preferred] : []), ...usual].find(isReadable);
  return path === undefined ? undefined : { path, content: parseFile(path) };
}

function searchFolders(env: NodeJS.ProcessEnv): string[] {
  const home = homeOf(env);
  const platforms: Partial<Record<NodeJS.Platform, [user: string, site: string]>> = {
    darwin: [join(home, "Library/Application Support"), "/Library/Application Support"],
    win32: [join(env.LOCALAPPDATA ?? home, "OpenStack"), join(env.PROGRAMDATA ?? "", "OpenStack")],
  };
  const [user, site] = platforms[process.platform] ?? [
    env.XDG_CONFIG_HOME || join(home, ".config"),
    "/etc/xdg",
  ];
  const parents = [user, join(home, ".config"), site, "/etc"];
  return [process.cwd(), ...parents.map((parent) => join(parent, "openstack"))];
}

function isReadable(path: string): boolean {
  try {
    accessSync(path, constants.R_OK);
    return true;
  } catch {
    return false;
  }
}

/** The parser's own messages quote the file, passwords and all, so only the place is reported. */
function parseFile(path: string): Values {
  // eslint-disable-next-line @typescript-eslint/no-require-imports -- only OpenStack users need it
  const { parseDocument } = require("yaml") as typeof import("yaml");
  // The failsafe schema leaves every value as text, so that a password of 007 keeps its zeros.
  const document = parseDocument(readFileSync(path, "utf8"), {
    schema: "failsafe",
    customTags: ["null"],
    merge: true,
    uniqueKeys: false,
  });
  const invalid = (cause: string): CloudError =>
    new CloudError(
      "invalid",
      `${path} is not valid YAML: ${cause}. Save it as UTF-8, indent it with spaces, and put quotes around any value that starts with punctuation.`,
    );
  const [problem] = [...document.errors, ...document.warnings];
  if (problem) {
    const code = problem.code.toLowerCase().replaceAll("_", " ");
    throw invalid(`${code} on line ${problem.linePos?.[0].line}`);
  }
  try {
    return valuesOf(document.toJS());
  } catch {
    throw invalid("an alias (*) has no anchor (&) to stand for");
  }
}
