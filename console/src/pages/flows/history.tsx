// What has happened to a flow since the server started.
import { count, duration, time } from "../../lib/format.ts";
import { useSelect } from "../../lib/hooks.ts";
import type { Flow } from "../../lib/live.ts";
import { text } from "../../lib/sql.ts";
import { Badge, Card } from "../../ui/layout.tsx";
import { List, type ListColumn } from "../../ui/list.tsx";
import { Empty, Explanation, When } from "../../ui/states.tsx";
import { StatusBadge } from "./parts.tsx";

const EVERY_MS = 3000;

interface Entry {
  time: string;
  status: string;
  seconds: number;
  rows_written: number;
  error: string | null;
}

const TIME: ListColumn<Entry> = { title: "Time", cell: (entry) => time(entry.time) };
const ERROR: ListColumn<Entry> = {
  title: "Error",
  look: "prose",
  cell: ({ error }) => error && <Explanation message={error} />,
};

const RUN_COLUMNS: ListColumn<Entry>[] = [
  TIME,
  {
    title: "Outcome",
    cell: ({ error }) => <Badge tone={error ? "bad" : "good"}>{error ? "failed" : "done"}</Badge>,
  },
  { title: "Took", look: "number", cell: (run) => duration(run.seconds) },
  { title: "Rows", look: "number", cell: (run) => count(run.rows_written) },
  ERROR,
];

export function Runs({ flow }: { flow: Flow }) {
  const query = `SELECT started_at AS time, * FROM frazil.sink_runs WHERE name = ${text(flow.name)} ORDER BY 1 DESC`;
  return (
    <Card flush title="Run history">
      <When loaded={useSelect<Entry>(query, EVERY_MS)}>
        {(runs) =>
          runs.length > 0 ? (
            <List label="Runs" rows={runs} columns={RUN_COLUMNS} />
          ) : (
            <Empty icon="play" title="No run since the server started" />
          )
        }
      </When>
    </Card>
  );
}

export function Events({ flow }: { flow: Flow }) {
  const query = `SELECT occurred_at AS time, * FROM frazil.sink_history WHERE name = ${text(flow.name)} ORDER BY 1 DESC LIMIT 50`;
  const columns = [
    TIME,
    { title: "Status", cell: (entry: Entry) => <StatusBadge {...entry} /> },
    ERROR,
  ];
  return (
    <Card flush title="Status and errors">
      <When loaded={useSelect<Entry>(query, EVERY_MS)}>
        {(events) => <List label="Events" rows={events} columns={columns} />}
      </When>
    </Card>
  );
}
