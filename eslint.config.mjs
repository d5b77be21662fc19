import js from "@eslint/js";
import tseslint from "typescript-eslint";

/** Imports point one way: cli, then resources, then transport, then core. The emulator stands alone. */
const mayNotImport = (files, folders) => ({
  files,
  rules: {
    "no-restricted-imports": [
      "error",
      { patterns: [{ regex: `^(\\.\\./)+(${folders.join("|")})(/|$)` }] },
    ],
  },
});
const resources = ["tpu", "vertex", "cyborg", "tensorflow"];

export default tseslint.config(
  { ignores: ["dist", ".tools", ".state", "**/node_modules"] },
  js.configs.recommended,
  tseslint.configs.recommended,
  {
    files: ["**/*.ts"],
    ignores: ["test/**"],
    rules: {
      "@typescript-eslint/explicit-function-return-type": ["error", { allowExpressions: true }],
    },
  },
  {
    rules: {
      "@typescript-eslint/no-unused-vars": ["error", { ignoreRestSiblings: true }],
    },
  },
  {
    files: ["**/*.js", "**/*.cjs", "**/*.mjs"],
    languageOptions: { globals: (await import("globals")).default.node },
    rules: { "@typescript-eslint/no-require-imports": "off" },
  },
  { files: ["test/**"], rules: { "@typescript-eslint/no-explicit-any": "off" } },
  mayNotImport(["provider/**"], ["cli", "emulator"]),
  mayNotImport(["provider/{google,openstack}/**"], ["cli", "emulator", ...resources]),
  mayNotImport(["provider/core/**"], ["cli", "emulator", "google", "openstack", ...resources]),
  mayNotImport(["emulator/**"], ["cli", "provider"]),
);
