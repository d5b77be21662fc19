/** The files of a new project. */
import { Document, stringify } from "yaml";
import { firstPool, type Values } from "../../provider/inspect";

export const STATE_FOLDER = ".state";
export const POOL = "train";

const SCRIPT = "startup.sh";
/** It loads whatever the `type` in a package.json says, and needs no compiler. */
const PROGRAM = "index.cjs";

export interface Choices {
  name: string;
  stack: string;
  type: string;
  size: number;
  zone?: string[];
  onDemand?: boolean;
  /** Settings, without `accelerators:`. */
  settings: Values;
  /** Keeps the stack's state in the project. */
  isLocal: boolean;
}

function stackFile({ type, size, zone: zones, onDemand, settings }: Choices): string {
  const pool = firstPool({ type, size, zones, spot: !onDemand, script: SCRIPT });
  const entries = Object.entries({ ...settings, allowReplace: false, pools: { [POOL]: pool } });
  const document = new Document({
    config: Object.fromEntries(entries.map(([key, value]) => [`accelerators:${key}`, value])),
  });
  Object.assign(document.getIn(["config", "accelerators:allowReplace"], true) as object, {
    comment: " refuses an edit that would replace a running or waiting TPU",
  });
  return document.toString({ singleQuote: false });
}

/** By their names. A project needs each of them as it is here. */
export function ownFiles(choices: Choices): Record<string, string> {
  const { name, stack, isLocal } = choices;
  return {
    "Pulumi.yaml": stringify({
      name,
      runtime: { name: "nodejs", options: { typescript: false } },
      main: PROGRAM,
      backend: isLocal ? { url: `file://./${STATE_FOLDER}` } : undefined,
    }),
    [`Pulumi.${stack}.yaml`]: stackFile(choices),
    [PROGRAM]: `// Declares all that the stack's config holds.\nrequire("pulumi-accelerators").fromConfig();\n`,
    [SCRIPT]: `#!/bin/sh\n# Runs as root on each worker, at each boot.\nset -e\npip install "jax[tpu]"\ntouch /run/ready\n`,
  };
}

/** Any that the folder has already will do. */
export function usualFiles({ name, isLocal }: Choices): Record<string, string> {
  return {
    "package.json": `${JSON.stringify({ name: name.toLowerCase(), private: true }, null, 2)}\n`,
    ".gitignore": "node_modules/\n",
    ...(isLocal && { [`${STATE_FOLDER}/.gitignore`]: "*\n" }),
  };
}
