/** Judges the type declarations that a project gets from the installed package. */
import { join } from "node:path";
import ts from "typescript";

const ENTRIES = ["", "/runtime", "/emulator"].map((path) => `pulumi-accelerators${path}`);

/** Compiler errors and uses of `any` in the package's own files, or in an `extra` one. */
export function declarationProblems(dir: string, extra = ""): string[] {
  const entry = join(dir, "entries.ts");
  const imports = ENTRIES.map((name, at) => `export * as entry${at} from "${name}";`);
  ts.sys.writeFile(entry, [...imports, extra].join("\n"));
  const { config } = ts.readConfigFile(join(dir, "tsconfig.json"), ts.sys.readFile);
  const { options } = ts.convertCompilerOptionsFromJson(config.compilerOptions, dir);
  const program = ts.createProgram([entry], {
    ...options,
    typeRoots: [join(dir, "node_modules/@types")],
  });
  const ours = program
    .getSourceFiles()
    .filter(
      ({ fileName }) => fileName === entry || fileName.includes("/pulumi-accelerators/dist/"),
    );

  return ours.flatMap((file) => {
    const errors = [
      ...program.getSyntacticDiagnostics(file),
      ...program.getSemanticDiagnostics(file),
    ];
    const found = errors.map(({ messageText }) =>
      ts.flattenDiagnosticMessageText(messageText, " "),
    );
    const visit = (node: ts.Node): void => {
      if (node.kind === ts.SyntaxKind.AnyKeyword)
        found.push(`exposes any: ${node.parent.getText()}`);
      node.forEachChild(visit);
    };
    visit(file);
    return found.map((problem) => `${file.fileName.split("/dist/").at(-1)}: ${problem}`);
  });
}
