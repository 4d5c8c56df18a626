// What one statement gave, as a grid or a chart.
import { useState } from "preact/hooks";
import { type Result, textOf } from "../../lib/api.ts";
import { compact, plural, sentence } from "../../lib/format.ts";
import { Chart } from "../../ui/chart.tsx";
import { Radios } from "../../ui/fields.tsx";
import { Grid, isNumeric } from "../../ui/grid.tsx";
import { Button, Card } from "../../ui/layout.tsx";
import { Empty, Notice } from "../../ui/states.tsx";
import { downloadCsv } from "./csv.ts";

const MAX_BARS = 200;
const MAX_SERIES = 5;

const timeOf = (cell: unknown): number => Date.parse(textOf(cell).replace(/T[\d:.]+$/, "$&Z"));
const numberOf = (cell: unknown): number | null => {
  const number = cell === null ? Number.NaN : Number(textOf(cell));
  return Number.isFinite(number) ? number : null;
};

/** The first column is the axis, and each other that holds numbers is a series. */
function ResultChart({ result: { columns = [], rows = [] } }: { result: Result }) {
  const isTimed = /^(timestamp|date)/.test(columns[0]?.type ?? "");
  const shown = isTimed
    ? rows
        .filter((row) => Number.isFinite(timeOf(row[0])))
        .sort((a, b) => timeOf(a[0]) - timeOf(b[0]))
    : rows.slice(0, MAX_BARS);
  const series = columns
    .flatMap((column, i) =>
      i > 0 && isNumeric(column)
        ? { label: column.name, values: shown.map((row) => numberOf(row[i])) }
        : [],
    )
    .slice(0, MAX_SERIES);
  if (series.length === 0 || shown.length === 0) {
    return (
      <Empty icon="table" title="Nothing to draw">
        A chart needs rows, with names or times in the first column and numbers in another.
      </Empty>
    );
  }
  const x = isTimed ? shown.map((row) => timeOf(row[0])) : shown.map((row) => textOf(row[0]));
  return (
    <div class="card-body">
      <Chart label="Chart of the result" x={x} series={series} format={compact} height={300} />
      {!isTimed && rows.length > MAX_BARS && (
        <p class="note">These are the first {MAX_BARS} rows.</p>
      )}
    </div>
  );
}

export function ResultCard({ result }: { result: Result }) {
  const [view, setView] = useState("Grid");
  const { tag, rows, changed_rows, truncated, warnings } = result;
  const notices = warnings.map((warning) => <Notice key={warning}>{sentence(warning)}</Notice>);
  if (!rows) {
    const changed = changed_rows === undefined ? "done" : plural(changed_rows, "row");
    return (
      <Card flush title={`${tag}: ${changed}`}>
        {notices}
      </Card>
    );
  }
  const actions = (
    <>
      <Radios
        label="Show as"
        choices={[
          ["Grid", "Grid"],
          ["Chart", "Chart"],
        ]}
        value={view}
        onChange={setView}
      />
      <Button onClick={() => downloadCsv(result)}>Export CSV</Button>
    </>
  );
  return (
    <Card flush title={plural(rows.length, "row")} actions={actions}>
      {notices}
      {truncated && (
        <Notice>
          There are more rows, which the export leaves out too. For all of them, use psql --csv.
        </Notice>
      )}
      {view === "Grid" ? <Grid label="Result" result={result} /> : <ResultChart result={result} />}
    </Card>
  );
}
