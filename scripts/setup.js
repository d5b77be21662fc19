// Makes a fresh clone ready: installs the packages if the lock file has changed, then builds.
const { execSync } = require("node:child_process");
const { statSync } = require("node:fs");
const { join } = require("node:path");

const root = join(__dirname, "..");
const modified = (file) => statSync(join(root, file), { throwIfNoEntry: false })?.mtimeMs ?? 0;
const npm = (command) => execSync(`npm ${command}`, { cwd: root, stdio: ["ignore", 2, 2] });

if (modified("node_modules/.package-lock.json") < modified("package-lock.json")) {
  npm("ci --include=dev --ignore-scripts");
}
npm("run --silent build");
