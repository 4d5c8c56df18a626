// A table's timeline, from which to query, tag or roll back.
import { useState } from "preact/hooks";
import { compact, count, plural, time } from "../../lib/format.ts";
import { useSelect } from "../../lib/hooks.ts";
import { sqlLink } from "../../lib/router.ts";
import * as sql from "../../lib/sql.ts";
import { Chart } from "../../ui/chart.tsx";
import { SqlDialog } from "../../ui/dialog.tsx";
import { Field } from "../../ui/fields.tsx";
import { Badge, Button, Card } from "../../ui/layout.tsx";
import { List, type ListColumn } from "../../ui/list.tsx";
import { Empty, Notice, When } from "../../ui/states.tsx";
import type { TabProps } from "./tab.ts";

const PAGE = 50;
const CHART_POINTS = 300;

interface Snapshot {
  id: string;
  committed_at: string;
  operation: string;
  added: number | null;
  removed: number | null;
  total: number | null;
  refs: string[] | null;
}

const figure = (key: string): string => `try_cast(summary['${key}'] AS BIGINT)`;

const pageOf = (name: string, page: number): string => `
  SELECT snapshot_id::TEXT AS id, committed_at, operation, ${figure("added-records")} AS added,
    coalesce(${figure("deleted-records")}, 0) + coalesce(${figure("added-position-deletes")}, 0) AS removed,
    ${figure("total-records")} AS total, refs
  FROM ${name}.snapshots
  LEFT JOIN (SELECT snapshot_id, list(name) AS refs FROM ${name}.refs GROUP BY ALL) USING (snapshot_id)
  ORDER BY committed_at DESC, id LIMIT ${PAGE + 1} OFFSET ${page * PAGE}`;

const timelineOf = (name: string): string => `
  SELECT epoch_ms(max(committed_at)) AS time, arg_max(total, committed_at) AS total
  FROM (SELECT committed_at, ${figure("total-records")} AS total,
          ntile(${CHART_POINTS}) OVER (ORDER BY committed_at) AS part FROM ${name}.snapshots)
  GROUP BY part ORDER BY 1`;

interface DialogProps extends TabProps {
  snapshot: Snapshot;
  onClose: () => void;
}

function TagDialog({ table, snapshot, onClose, onChange }: DialogProps) {
  const [tag, setTag] = useState("");
  const text = `ALTER TABLE ${sql.tableSql(table)} CREATE TAG ${sql.word(tag || "name")} AS OF VERSION ${snapshot.id}`;
  return (
    <SqlDialog
      title="Tag this snapshot"
      verb="Tag"
      steps={[{ sql: text }]}
      onClose={onClose}
      onDone={onChange}
    >
      <Field
        label="Tag"
        required
        hint="A snapshot with a tag does not expire."
        value={tag}
        onChange={setTag}
      />
    </SqlDialog>
  );
}

function RollbackDialog({ table, writers, snapshot, onClose, onChange }: DialogProps) {
  const later = useSelect<{ n: number }>(
    `SELECT count(*) AS n FROM ${sql.tableSql(table)}.snapshots WHERE committed_at > ${sql.text(snapshot.committed_at)}`,
  ).data?.[0]?.n;
  return (
    <SqlDialog
      destroys
      title={`Roll ${sql.tableLabel(table)} back?`}
      verb="Roll back"
      steps={[{ sql: sql.callSql("set_current_snapshot", table, snapshot.id) }]}
      onClose={onClose}
      onDone={onChange}
    >
      <p>
        The table will be as it was at {time(snapshot.committed_at)}. All that was written in{" "}
        {later === undefined ? "the snapshots" : plural(later, "snapshot")} since then will go from
        it. You can return to one of those until it expires.
      </p>
      {writers.length > 0 && (
        <Notice>
          The flow {writers.map((flow) => flow.name).join(" and ")} will read those records again,
          or stop if its source no longer has them. Pause it first to keep them out. Records of a
          webhook are not kept, so its flow goes on without them.
        </Notice>
      )}
    </SqlDialog>
  );
}

export function Snapshots(props: TabProps) {
  const name = sql.tableSql(props.table);
  const [page, setPage] = useState(0);
  const [dialog, setDialog] = useState<[typeof TagDialog, Snapshot]>();
  const timeline = useSelect<{ time: number; total: number | null }>(timelineOf(name));
  const snapshots = useSelect<Snapshot>(pageOf(name, page));
  const buttonsOf = (each: Snapshot) => (
    <>
      <Button
        look="quiet"
        href={sqlLink(`SELECT * FROM ${name} VERSION AS OF ${each.id} LIMIT 100`)}
      >
        Query
      </Button>
      {props.mayAlter && (
        <>
          <Button look="quiet" onClick={() => setDialog([TagDialog, each])}>
            Tag
          </Button>
          <Button
            look="quiet"
            disabled={each.refs?.includes("main")}
            onClick={() => setDialog([RollbackDialog, each])}
          >
            Roll back
          </Button>
        </>
      )}
    </>
  );
  const columns: ListColumn<Snapshot>[] = [
    { title: "Time", cell: (each) => time(each.committed_at) },
    {
      title: "Snapshot",
      cell: (each) => [
        <code>{each.id}</code>,
        each.refs?.map((ref) => [" ", <Badge tone="info">{ref}</Badge>]),
      ],
    },
    {
      title: "Operation",
      cell: (each) => (each.operation === "replace" ? "compaction" : each.operation),
    },
    { title: "Added", look: "number", cell: (each) => count(each.added) },
    { title: "Removed", look: "number", cell: (each) => count(each.removed || null) },
    { title: "Stored rows", look: "number", cell: (each) => count(each.total) },
    { title: "Actions", look: "buttons", cell: buttonsOf },
  ];
  const paging = (
    <>
      <Button disabled={page === 0} onClick={() => setPage(page - 1)}>
        Newer
      </Button>
      <Button disabled={(snapshots.data?.length ?? 0) <= PAGE} onClick={() => setPage(page + 1)}>
        Older
      </Button>
    </>
  );
  const [Dialog, chosen] = dialog ?? [];
  return (
    <>
      <Card title="Timeline">
        <When loaded={timeline}>
          {(points) => (
            <Chart
              label="Stored rows over time"
              x={points.map((p) => p.time)}
              series={[{ label: "Stored rows", values: points.map((p) => p.total) }]}
              format={compact}
            />
          )}
        </When>
      </Card>
      <Card flush title="Snapshots" actions={paging}>
        <When loaded={snapshots}>
          {(rows) =>
            rows.length > 0 ? (
              <List label="Snapshots" rows={rows.slice(0, PAGE)} columns={columns} />
            ) : (
              <Empty icon="table" title="Nothing has been committed" />
            )
          }
        </When>
      </Card>
      {Dialog && chosen && (
        <Dialog {...props} snapshot={chosen} onClose={() => setDialog(undefined)} />
      )}
    </>
  );
}
