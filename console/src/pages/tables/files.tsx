// The sizes of a table's files, and its partitions.
import { textOf } from "../../lib/api.ts";
import { bytes, count, percent, time } from "../../lib/format.ts";
import { useSelect } from "../../lib/hooks.ts";
import { tableSql } from "../../lib/sql.ts";
import { Chart } from "../../ui/chart.tsx";
import { Card } from "../../ui/layout.tsx";
import { List, type ListColumn } from "../../ui/list.tsx";
import { Empty, When } from "../../ui/states.tsx";
import type { TabProps } from "./tab.ts";

// Each band holds files up to four times as large as the last.
const BANDS = Array.from({ length: 10 }, (_, band) => 4096 * 4 ** band);
const MAX_PARTITIONS = 1000;

const histogramOf = (name: string): string => `
  SELECT least(greatest(floor(log2(greatest(file_size_in_bytes, 1)) / 2) - 5, 0), ${BANDS.length - 1})::INT AS band,
    count(*) AS files FROM ${name}.data_files GROUP BY ALL`;

interface Partition {
  partition?: Record<string, unknown>;
  record_count: number;
  file_count: number;
  total_data_file_size_in_bytes: number;
  deleted: number;
  last_updated_at: string | null;
}

const labelOf = ({ partition }: Partition): string =>
  partition
    ? Object.entries(partition)
        .map(([key, value]) => `${key} = ${textOf(value)}`)
        .join(", ")
    : "The whole table";

const COLUMNS: ListColumn<Partition>[] = [
  { title: "Partition", look: "name", cell: labelOf, sort: labelOf },
  {
    title: "Stored rows",
    look: "number",
    cell: (p) => count(p.record_count),
    sort: (p) => p.record_count,
  },
  {
    title: "Deleted",
    look: "number",
    cell: (p) => percent(p.deleted / (p.record_count || 1)),
    sort: (p) => p.deleted / (p.record_count || 1),
  },
  { title: "Files", look: "number", cell: (p) => count(p.file_count), sort: (p) => p.file_count },
  {
    title: "Size",
    look: "number",
    cell: (p) => bytes(p.total_data_file_size_in_bytes),
    sort: (p) => p.total_data_file_size_in_bytes,
  },
  {
    title: "Last written",
    look: "number",
    cell: (p) => time(p.last_updated_at),
    sort: (p) => p.last_updated_at,
  },
];

export function Files({ table }: TabProps) {
  const name = tableSql(table);
  const bands = useSelect<{ band: number; files: number }>(histogramOf(name));
  const partitions = useSelect<Partition>(`
    SELECT *, position_delete_record_count + equality_delete_record_count AS deleted
    FROM ${name}.partitions ORDER BY last_updated_at DESC LIMIT ${MAX_PARTITIONS}`);
  const labels = BANDS.map((top, band) =>
    band < BANDS.length - 1 ? `< ${bytes(top)}` : `≥ ${bytes(top / 4)}`,
  );
  const isCut = partitions.data?.length === MAX_PARTITIONS;
  return (
    <>
      <Card title="File sizes">
        <When loaded={bands}>
          {(found) => {
            const values = BANDS.map(
              (_, band) => found.find((each) => each.band === band)?.files ?? 0,
            );
            const words = labels.flatMap((label, band) =>
              values[band] ? `${values[band]} of ${label}` : [],
            );
            return (
              <Chart
                label={`Data files: ${words.join(", ") || "none"}`}
                x={labels}
                series={[{ label: "Data files", values }]}
                format={count}
                height={170}
              />
            );
          }}
        </When>
      </Card>
      <Card flush title={isCut ? `The ${count(MAX_PARTITIONS)} newest partitions` : "Partitions"}>
        <When loaded={partitions}>
          {(rows) =>
            rows.length > 0 ? (
              <List label="Partitions" rows={rows} columns={COLUMNS} />
            ) : (
              <Empty icon="table" title="The table has no files" />
            )
          }
        </When>
      </Card>
    </>
  );
}
