import { printable } from "./text";

export type Cell = string | number | undefined;

/** Aligned columns, a line for each row, with no final newline. Columns of numbers align right. */
export function renderTable(header: string[], rows: Cell[][]): string {
  const lines = [header, ...rows].map((row) => row.map((cell) => printable(String(cell ?? ""))));
  const columns = header.map((_, at) => ({
    width: lines.reduce((widest, line) => Math.max(widest, line[at]?.length ?? 0), 0),
    numeric: rows.some((row) => typeof row[at] === "number"),
  }));
  return lines
    .map((line) =>
      columns
        .map(({ width, numeric }, at) => (line[at] ?? "")[numeric ? "padStart" : "padEnd"](width))
        .join("  ")
        .trimEnd(),
    )
    .join("\n");
}
