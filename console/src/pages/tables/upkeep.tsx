// What upkeep has done to a table, and compaction on demand.
import { select } from "../../lib/api.ts";
import { duration, plural, sentence, time } from "../../lib/format.ts";
import { useAction, useSelect } from "../../lib/hooks.ts";
import { callSql, text } from "../../lib/sql.ts";
import { Code } from "../../ui/code.tsx";
import { Button, Card } from "../../ui/layout.tsx";
import { List, type ListColumn } from "../../ui/list.tsx";
import { Empty, Explanation, Problem, When } from "../../ui/states.tsx";
import { toast } from "../../ui/toast.tsx";
import type { TabProps } from "./tab.ts";

interface Round {
  sink: string;
  started_at: string;
  seconds: number;
  summary: string | null;
  error: string | null;
}

const COLUMNS: ListColumn<Round>[] = [
  { title: "Time", cell: (round) => time(round.started_at) },
  { title: "Flow", cell: (round) => round.sink },
  { title: "Took", look: "number", cell: (round) => duration(round.seconds) },
  {
    title: "What it did",
    look: "prose",
    cell: ({ summary, error }) => [
      sentence(summary ?? ""),
      error && <Explanation message={error} />,
    ],
  },
];

function Compaction({ table, onChange }: TabProps) {
  const action = useAction();
  const statement = callSql(
    "rewrite_data_files",
    table,
    "options => map('min-input-files', '2', 'delete-file-threshold', '1')",
  );
  const compact = async (): Promise<void> => {
    const [done] = await select<Record<string, number>>(statement);
    const { rewritten_data_files_count: before = 0, added_data_files_count: after = 0 } =
      done ?? {};
    toast(
      before ? `Rewrote ${plural(before, "file")} as ${after}` : "There was nothing to compact",
    );
    onChange();
  };
  const button = (
    <Button look="primary" isBusy={action.isBusy} onClick={() => action.start(compact)}>
      Compact now
    </Button>
  );
  return (
    <Card title="Compaction" actions={button}>
      <p class="note">
        It merges small files and leaves deleted rows out. Flows go on meanwhile, and do this by
        themselves.
      </p>
      <Code isSql label="SQL" text={`${statement};`} />
      <Problem error={action.error} />
    </Card>
  );
}

export function Upkeep(props: TabProps) {
  const { namespace, table_name, connection } = props.table;
  const rounds = useSelect<Round>(
    `SELECT u.* FROM frazil.upkeep_runs u JOIN frazil.sinks s ON s.name = u.sink
     WHERE u.namespace = ${text(namespace)} AND u.table_name = ${text(table_name)}
       AND coalesce(s.connection, '') = ${text(connection ?? "")} ORDER BY started_at DESC`,
    5000,
  );
  return (
    <>
      {props.mayAlter && <Compaction {...props} />}
      <Card flush title="What upkeep did">
        <When loaded={rounds}>
          {(rows) =>
            rows.length > 0 ? (
              <List label="Upkeep" rows={rows} columns={COLUMNS} />
            ) : (
              <Empty icon="check" title="Nothing since the server started" />
            )
          }
        </When>
      </Card>
    </>
  );
}
