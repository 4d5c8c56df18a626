// The records that could not be rows, by flow and by cause.
import { useState } from "preact/hooks";
import { runOne, select } from "../lib/api.ts";
import { count, plural, sentence, time } from "../lib/format.ts";
import { useAction, useLoad, useSelect } from "../lib/hooks.ts";
import { type Flow, useStatus } from "../lib/live.ts";
import { useMay } from "../lib/rights.ts";
import { flowLink, link, type Route, sqlLink } from "../lib/router.ts";
import * as sql from "../lib/sql.ts";
import { Code } from "../ui/code.tsx";
import { Badge, Button, Card, Page, Tabs } from "../ui/layout.tsx";
import { List, type ListColumn } from "../ui/list.tsx";
import { Empty, Problem, When } from "../ui/states.tsx";
import { toast } from "../ui/toast.tsx";

// Errors that differ only in their numbers, or in the value that they quote last, have one cause.
const CAUSE = `regexp_replace(regexp_replace(error, '\\b\\d+\\b', 'N', 'g'), '(: |is |not )"[^"]*"', '\\1"…"', 'g')`;
const SHOWN_RECORDS = 20;
const SHOWN_BYTES = 4000;

function lettersOf(flow: Flow): sql.TableRef {
  const levels = flow.dead_letter_table.split(".");
  return {
    connection: flow.connection,
    table_name: levels.pop() ?? "",
    namespace: levels.join("."),
  };
}

/** The flows whose table of dead letters exists. One listing serves all the flows of a namespace. */
async function flowsWithLetters(flows: Flow[]): Promise<string[]> {
  const groups = Map.groupBy(flows, (flow) => sql.namespaceSql(lettersOf(flow)));
  const found = [...groups].map(async ([namespace, own]) => {
    const tables = await select<{ namespace: string; name: string }>(
      `SHOW TABLES IN ${namespace}`,
    ).catch((error) => {
      if ([403, 404].includes(error.code) || own.some((flow) => flow.error)) return [];
      throw error;
    });
    const names = new Set(tables.map((table) => `${table.namespace}.${table.name}`));
    return own.filter((flow) => names.has(flow.dead_letter_table)).map((flow) => flow.name);
  });
  return (await Promise.all(found)).flat();
}

interface Letter {
  rejected_at: string;
  source: string;
  position: string;
  hex: string;
  size: number;
}

function recordOf({ hex, size }: Letter): string {
  const raw = Uint8Array.from(hex?.match(/../g) ?? [], (pair) => Number.parseInt(pair, 16));
  return new TextDecoder().decode(raw) + (size > SHOWN_BYTES ? "…" : "");
}

const COLUMNS: ListColumn<Letter>[] = [
  { title: "Rejected", cell: (letter) => time(letter.rejected_at) },
  {
    title: "From",
    cell: (letter) => (
      <span title={letter.source}>
        {letter.source.split("/").at(-1)}, {letter.position}
      </span>
    ),
  },
  { title: "Raw record", look: "prose", cell: (letter) => <pre>{recordOf(letter)}</pre> },
];

interface Group {
  cause: string;
  example: string;
  records: number;
  newest: string;
}

function Cause({ group, table, isFirst }: { group: Group; table: string; isFirst: boolean }) {
  const [isOpen, setIsOpen] = useState(isFirst);
  const query = `
    SELECT rejected_at, source, position, left(hex(record), ${2 * SHOWN_BYTES}) AS hex, octet_length(record) AS size
    FROM ${table} WHERE ${CAUSE} = ${sql.text(group.cause)} ORDER BY rejected_at DESC LIMIT ${SHOWN_RECORDS}`;
  const letters = useSelect<Letter>(isOpen ? query : null);
  return (
    <details class="cause" open={isOpen} onToggle={(event) => setIsOpen(event.currentTarget.open)}>
      <summary>
        <Badge tone="warn">{count(group.records)}</Badge>
        <strong>{sentence(group.example)}</strong>
        <span class="note">{time(group.newest)}</span>
      </summary>
      {isOpen && (
        <When loaded={letters}>
          {(rows) => <List label="Records" rows={rows} columns={COLUMNS} />}
        </When>
      )}
    </details>
  );
}

function Letters({ flow }: { flow: Flow }) {
  const table = sql.tableSql(lettersOf(flow));
  const groups = useSelect<Group>(`
    SELECT ${CAUSE} AS cause, arg_max(error, rejected_at) AS example, count(*) AS records, max(rejected_at) AS newest
    FROM ${table} GROUP BY ALL ORDER BY records DESC, cause LIMIT 100`);
  // An old record could overwrite a newer row.
  const isSafe = flow.write_mode === "insert" || /VERSION\s+COLUMN/i.test(flow.create_sql ?? "");
  const mayReplay =
    useMay(`SINK ${sql.name(flow.name)}`)("ALTER") && flow.kind === "sink" && isSafe;
  const action = useAction();
  const statement = `ALTER SINK ${sql.name(flow.name)} REPLAY DEAD LETTERS`;
  const replay = async (): Promise<void> => {
    const { changed_rows, warnings } = await runOne(statement);
    toast(`Wrote ${plural(Number(changed_rows), "row")}`, ...warnings);
    groups.reload();
  };
  const actions = [
    <Button href={flowLink(flow.name)}>Flow</Button>,
    <Button icon="code" href={sqlLink(`SELECT * FROM ${table} LIMIT 100`)}>
      Query
    </Button>,
  ];
  const button = (
    <Button look="primary" isBusy={action.isBusy} onClick={() => action.start(replay)}>
      Replay
    </Button>
  );
  return (
    <>
      <Card flush title="By cause" actions={actions}>
        <When loaded={groups}>
          {(found) =>
            found.length > 0 ? (
              found.map((group, index) => (
                <Cause
                  key={`${group.newest} ${group.cause}`}
                  group={group}
                  table={table}
                  isFirst={index === 0}
                />
              ))
            ) : (
              <Empty icon="check" title="None are left" />
            )
          }
        </When>
      </Card>
      {mayReplay && !!groups.data?.length && (
        <Card title="Replay" actions={button}>
          <p class="note">
            Mend the cause first. Each record then lands once, and one that fails again stays here.
          </p>
          <Code isSql label="SQL" text={`${statement};`} />
          <Problem error={action.error} />
        </Card>
      )}
    </>
  );
}

export function DeadLetters({ query }: Route) {
  const { sinks } = useStatus();
  const key = sinks.map((flow) => `${flow.id} ${flow.dead_letters > 0}`).join();
  const names = useLoad(key, () => flowsWithLetters(sinks));
  return (
    <Page
      title="Dead letters"
      note="Records that could not be rows. Nothing is lost: each is kept as it came."
    >
      <When loaded={names}>
        {(found) => {
          const wanted = found.find((name) => name === query.flow) ?? found[0];
          const flow = sinks.find((each) => each.name === wanted);
          return flow ? (
            <>
              <Tabs
                tabs={found}
                current={flow.name}
                hrefOf={(name) => link("dead-letters", { flow: name })}
              />
              <Letters key={flow.name} flow={flow} />
            </>
          ) : (
            <Card>
              <Empty icon="check" title="No dead letters">
                Every record has become a row.
              </Empty>
            </Card>
          );
        }}
      </When>
    </Page>
  );
}
