// One table, and its tabs.
import type { ComponentType } from "preact";
import { useState } from "preact/hooks";
import { ApiError, runOne } from "../../lib/api.ts";
import { bytes, count, percent, relative } from "../../lib/format.ts";
import { useLoad, useSelect } from "../../lib/hooks.ts";
import { useStatus, writersOf } from "../../lib/live.ts";
import { useMay } from "../../lib/rights.ts";
import { flowLink, link, type Route, sqlLink, tableLink } from "../../lib/router.ts";
import { type TableRef, tableLabel, tableSql } from "../../lib/sql.ts";
import { Grid } from "../../ui/grid.tsx";
import { Button, Card, Page, Stats, Tabs } from "../../ui/layout.tsx";
import { Empty, When } from "../../ui/states.tsx";
import { Files } from "./files.tsx";
import { deletedShare, type Health } from "./health.tsx";
import { Snippets } from "./read.tsx";
import { Schema } from "./schema.tsx";
import { Snapshots } from "./snapshots.tsx";
import type { TabProps } from "./tab.ts";
import { Upkeep } from "./upkeep.tsx";

const SAMPLE_ROWS = 50;
const EVERY_MS = 5000;

function Rows({ table }: TabProps) {
  const query = `FROM ${tableSql(table)} LIMIT ${SAMPLE_ROWS}`;
  const sample = useLoad(query, () => runOne(query));
  return (
    <Card flush title="Sample rows" actions={<Button onClick={sample.reload}>Refresh</Button>}>
      <When loaded={sample}>
        {(result) =>
          result.rows?.length ? (
            <Grid label="Rows" result={result} />
          ) : (
            <Empty icon="table" title="The table has no rows" />
          )
        }
      </When>
    </Card>
  );
}

const TABS: Record<string, ComponentType<TabProps>> = {
  Rows,
  Schema,
  Snapshots,
  Files,
  Upkeep,
  Read: Snippets,
};

const totalsOf = (name: string): string => `
  SELECT coalesce(sum(record_count) FILTER (content = 0), 0) AS stored_rows,
    coalesce(sum(record_count) FILTER (content > 0), 0) AS deleted_rows,
    count(*) FILTER (content = 0) AS data_files,
    coalesce(sum(file_size_in_bytes) FILTER (content = 0), 0) AS data_bytes,
    (SELECT count(*) FROM ${name}.snapshots) AS snapshots,
    (SELECT max(committed_at) FROM ${name}.snapshots) AS last_commit_at
  FROM ${name}.files`;

export function TablePage({ query }: Route) {
  const { now, sinks } = useStatus();
  const table: TableRef = {
    connection: query.connection ?? null,
    namespace: query.namespace ?? "",
    table_name: query.name ?? "",
  };
  const name = tableSql(table);
  const tab = query.tab && Object.hasOwn(TABS, query.tab) ? query.tab : "Rows";
  const Shown = TABS[tab] ?? Rows;
  const may = useMay(`TABLE ${name}`);
  const totals = useSelect<Health>(totalsOf(name), EVERY_MS);
  const [changes, setChanges] = useState(0);
  const writers = writersOf(table, sinks);
  const onChange = (): void => {
    totals.reload();
    setChanges(changes + 1);
  };
  const note = writers.length > 0 && [
    "Written by",
    ...writers.flatMap((flow, i) => [
      i ? ", " : " ",
      <a href={flowLink(flow.name)}>{flow.name}</a>,
    ]),
  ];
  const isMissing = totals.error instanceof ApiError && totals.error.code === 404;
  const health = totals.data?.[0];
  return (
    <Page
      title={tableLabel(table)}
      back={["Tables", link("tables")]}
      note={note}
      actions={
        <Button icon="code" href={sqlLink(`SELECT * FROM ${name} LIMIT 100`)}>
          Query
        </Button>
      }
    >
      {isMissing ? (
        <Card>
          <Empty icon="table" title={`The table does not exist${writers.length > 0 ? " yet" : ""}`}>
            {writers.length > 0 && "It appears here with its flow’s first commit."}
          </Empty>
        </Card>
      ) : (
        <>
          <Stats
            items={[
              ["Stored rows", count(health?.stored_rows)],
              ["Deleted", health ? percent(deletedShare(health)) : "–"],
              ["Size", bytes(health?.data_bytes)],
              ["Data files", count(health?.data_files)],
              ["Snapshots", count(health?.snapshots)],
              ["Last commit", relative(health?.last_commit_at ?? null, now)],
            ]}
          />
          <Tabs tabs={Object.keys(TABS)} current={tab} hrefOf={(to) => tableLink(table, to)} />
          <Shown
            key={changes}
            table={table}
            writers={writers}
            mayAlter={may("ALTER")}
            onChange={onChange}
          />
        </>
      )}
    </Page>
  );
}
