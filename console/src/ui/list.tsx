// A table that sorts, and shows a long list a part at a time.
import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { count } from "../lib/format.ts";
import { Button } from "./layout.tsx";

const PART = 100;

export interface ListColumn<Row> {
  title: string;
  cell: (row: Row) => ComponentChildren;
  sort?: (row: Row) => string | number | null | undefined;
  look?: "number" | "name" | "prose" | "buttons";
  note?: string;
}

interface Props<Row> {
  label: string;
  rows: Row[];
  columns: ListColumn<Row>[];
  keyOf?: (row: Row) => string;
}

function compare(a: unknown, b: unknown): number {
  if (typeof a === "string" && typeof b === "string") return a.localeCompare(b);
  return a == null || b == null ? Number(a != null) - Number(b != null) : Number(a) - Number(b);
}

export function List<Row>({ label, rows, columns, keyOf }: Props<Row>) {
  const [order, setOrder] = useState({ title: "", sign: 1 });
  const [shown, setShown] = useState(PART);
  const by = columns.find((column) => column.title === order.title)?.sort;
  const sorted = by ? rows.toSorted((a, b) => order.sign * compare(by(a), by(b))) : rows;
  const sortBy = ({ title, look }: ListColumn<Row>): void =>
    setOrder({ title, sign: title === order.title ? -order.sign : look === "number" ? -1 : 1 });
  const direction = order.sign > 0 ? "ascending" : "descending";
  return (
    <>
      <div class="scroll" tabIndex={0}>
        <table aria-label={label}>
          <thead>
            <tr>
              {columns.map((column) => (
                <th
                  class={column.look}
                  aria-sort={by && column.title === order.title ? direction : undefined}
                >
                  {column.sort ? (
                    <button type="button" onClick={() => sortBy(column)}>
                      {column.title}
                    </button>
                  ) : (
                    <span class={column.look === "buttons" ? "unseen" : ""}>{column.title}</span>
                  )}
                  {column.note && <small title={column.note}>{column.note}</small>}
                </th>
              ))}
            </tr>
          </thead>
          <tbody>
            {sorted.slice(0, shown).map((row, index) => (
              <tr key={keyOf?.(row) ?? index}>
                {columns.map((column) => (
                  <td class={column.look}>{column.cell(row)}</td>
                ))}
              </tr>
            ))}
          </tbody>
        </table>
      </div>
      {rows.length > shown && (
        <div class="more">
          {count(shown)} of {count(rows.length)}
          <Button onClick={() => setShown(shown + 4 * PART)}>Show more</Button>
        </div>
      )}
    </>
  );
}
