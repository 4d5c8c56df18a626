// Every table's health at a glance.
import { useState } from "preact/hooks";
import { bytes, compact, count, percent, relative } from "../../lib/format.ts";
import { useSelect } from "../../lib/hooks.ts";
import { useStatus } from "../../lib/live.ts";
import { namesOf, useObjects } from "../../lib/objects.ts";
import { link, type Route, tableLink } from "../../lib/router.ts";
import { tableLabel, word } from "../../lib/sql.ts";
import { Search } from "../../ui/fields.tsx";
import { Card, Page, Stats, Tabs } from "../../ui/layout.tsx";
import { List, type ListColumn } from "../../ui/list.tsx";
import { Empty, Problem, When } from "../../ui/states.tsx";
import { deletedShare, type Health, HealthBadge, verdictOf } from "./health.tsx";

const OVERVIEW = "Overview";

const liveRows = ({ stored_rows, deleted_rows }: Health): number | undefined =>
  stored_rows == null ? undefined : Math.max(stored_rows - (deleted_rows ?? 0), 0);

const needsCare = (table: Health): boolean => ["warn", "bad"].includes(verdictOf(table)?.[0] ?? "");

function columnsAt(now: number): ListColumn<Health>[] {
  const number = (
    title: string,
    of: (table: Health) => number | undefined,
    format = count,
  ): ListColumn<Health> => ({
    title,
    look: "number",
    cell: (table) => format(of(table)),
    sort: of,
  });
  return [
    {
      title: "Table",
      look: "name",
      cell: (table) => <a href={tableLink(table)}>{tableLabel(table)}</a>,
      sort: tableLabel,
    },
    {
      title: "Health",
      cell: (table) => <HealthBadge table={table} />,
      sort: (table) => verdictOf(table)?.[1],
    },
    number("Rows", liveRows),
    number("Size", (table) => table.data_bytes, bytes),
    number("Files", (table) => table.data_files),
    {
      ...number("Deleted", deletedShare),
      cell: (table) => (table.stored_rows ? percent(deletedShare(table)) : "–"),
    },
    number("Snapshots", (table) => table.snapshots),
    {
      title: "Last commit",
      look: "number",
      cell: (table) => relative(table.last_commit_at ?? null, now),
      sort: (table) => table.last_commit_at,
    },
  ];
}

export function Tables({ query }: Route) {
  const { now } = useStatus();
  const connection = query.connection ?? null;
  const [search, setSearch] = useState(query.search ?? "");
  const catalogs = namesOf(useObjects().data ?? [], "connection", "iceberg-catalog");
  // The names come at once. Health takes a look into every table.
  const names = useSelect<{ namespace: string; name: string }>(
    `SHOW TABLES${connection ? ` IN ${word(connection)}` : ""}`,
  );
  const health = useSelect<Health>("FROM frazil.table_health", 30_000);
  const listed = (names.data ?? []).map(
    ({ namespace, name }): Health => ({ connection, namespace, table_name: name }),
  );
  const known = (health.data ?? []).filter(
    (table) => !connection || table.connection === connection,
  );
  const all = [
    ...new Map([...listed, ...known].map((table) => [tableLabel(table), table])).values(),
  ];
  const found = all
    .filter((table) => tableLabel(table).toLowerCase().includes(search.toLowerCase()))
    .sort((a, b) => Number(needsCare(b)) - Number(needsCare(a)));
  const total = (of: (table: Health) => number | undefined): number | undefined =>
    health.data && all.reduce((sum, table) => sum + (of(table) ?? 0), 0);
  return (
    <Page
      title="Tables"
      actions={<Search label="Find a table" value={search} onChange={setSearch} />}
    >
      <Stats
        items={[
          ["Tables", count(names.data && all.length)],
          ["Need attention", count(total((table) => Number(needsCare(table))))],
          ["Rows", compact(total(liveRows))],
          ["Size", bytes(total((table) => table.data_bytes))],
          ["Data files", count(total((table) => table.data_files))],
        ]}
      />
      {catalogs.length > 0 && (
        <Tabs
          tabs={[OVERVIEW, ...catalogs]}
          current={connection ?? OVERVIEW}
          hrefOf={(tab) => link("tables", { connection: tab === OVERVIEW ? null : tab })}
        />
      )}
      <Problem error={health.error} />
      <Card flush>
        <When loaded={names}>
          {() =>
            found.length > 0 ? (
              <List label="Tables" rows={found} columns={columnsAt(now)} keyOf={tableLabel} />
            ) : (
              <Empty icon="table" title={search ? "No table matches" : "No tables yet"}>
                {!search && "A flow creates its table with its first records."}
              </Empty>
            )
          }
        </When>
      </Card>
    </Page>
  );
}
