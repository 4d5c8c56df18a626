// A result as CSV, in which text stays text.
import { type Result, textOf } from "../../lib/api.ts";
import { isNumeric } from "../../ui/grid.tsx";

/** A spreadsheet would run text that begins like a formula, quotes or no quotes. */
function quoted(text: string): string {
  const guard = /^\s*[=+\-@＝＋－＠]|^[\t\r\n]/.test(text) ? "'" : "";
  return `"${guard}${text.replaceAll('"', '""')}"`;
}

function csvOf({ columns = [], rows = [] }: Result): string {
  const isBare = columns.map((column) => isNumeric(column) || column.type === "bool");
  const cellOf = (cell: unknown, index: number): string =>
    cell === null ? "" : isBare[index] ? textOf(cell) : quoted(textOf(cell));
  const lines = [
    columns.map((column) => quoted(column.name)),
    ...rows.map((row) => row.map(cellOf)),
  ];
  // Without the mark, Excel would not take it for UTF-8.
  return `\uFEFF${lines.map((cells) => `${cells.join(",")}\r\n`).join("")}`;
}

export function downloadCsv(result: Result): void {
  const anchor = document.createElement("a");
  anchor.href = URL.createObjectURL(new Blob([csvOf(result)], { type: "text/csv" }));
  anchor.download = "result.csv";
  anchor.click();
  setTimeout(() => URL.revokeObjectURL(anchor.href), 60_000);
}
