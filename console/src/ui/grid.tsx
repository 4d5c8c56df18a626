// The rows of a query.
import { type Column, type Result, textOf } from "../lib/api.ts";
import { List, type ListColumn } from "./list.tsx";

const MAX_SHOWN_CHARACTERS = 2000;

export const isNumeric = (column: Column): boolean => /^(int|float|numeric)/.test(column.type);

function Cell({ value }: { value: unknown }) {
  if (value === null) return <span class="null">null</span>;
  const text = textOf(value).slice(0, MAX_SHOWN_CHARACTERS);
  return <span title={text.length > 40 ? text : undefined}>{text}</span>;
}

export function Grid({ result, label }: { result: Result; label: string }) {
  const columns = (result.columns ?? []).map(
    (column, index): ListColumn<unknown[]> => ({
      title: column.name,
      note: column.iceberg_type,
      look: isNumeric(column) ? "number" : undefined,
      cell: (row) => <Cell value={row[index]} />,
    }),
  );
  return (
    <div class="grid">
      <List label={label} rows={result.rows ?? []} columns={columns} />
    </div>
  );
}
