// Completes tables, and the columns of those that the text names.
import type { Completion, CompletionContext, CompletionResult } from "@codemirror/autocomplete";
import { select } from "../../lib/api.ts";
import * as sql from "../../lib/sql.ts";

const MAX_DESCRIBED = 5;

export const KEYWORDS =
  `add all alter and as asc between branch by call cascade case cast catalog check column commit
  connection create cross delete desc describe destination distinct drop else end envelope except exclude exists explain
  false files filter for format from full grant group having iceberg if ilike in inner insert intersect interval into is
  join json kafka key kinesis left like limit materialized merge namespace not null of offset on or order over partition
  pause postgres preview properties qualify refresh rename replace resume revoke right role schedule secret select set
  show sink sinks source sources summarize table tables tag then timestamp to topic true truncate union update upsert
  using values version view webhook when where with`.replace(/\s+/g, " ");

async function tableNames(): Promise<string[]> {
  const own = await select<{ space: string; name: string }>(
    "SELECT table_schema AS space, table_name AS name FROM information_schema.tables",
  );
  const written = await select<sql.TableRef>(
    "FROM frazil.sinks WHERE connection IS NOT NULL AND table_name NOT LIKE '%{%'",
  );
  const tables = own.map(
    ({ space, name }): sql.TableRef => ({ connection: null, namespace: space, table_name: name }),
  );
  return [...new Set([...tables, ...written].map(sql.tableSql))];
}

async function columnsOf(table: string): Promise<Completion[]> {
  const columns = await select<{ name: string; type: string }>(`DESCRIBE ${table}`);
  return columns.map(({ name, type }) => ({
    label: sql.name(name),
    detail: type.slice(0, 40),
    boost: 2,
  }));
}

export function completeNames(): (context: CompletionContext) => Promise<CompletionResult | null> {
  // It is only a help, so a failure just leaves some out.
  const tables = tableNames().catch((): string[] => []);
  const described = new Map<string, Promise<Completion[]>>();
  const describe = (table: string): Promise<Completion[]> => {
    const columns = described.get(table) ?? columnsOf(table).catch(() => []);
    described.set(table, columns);
    return columns;
  };
  return async (context) => {
    const typed = context.matchBefore(/[\w."]*/);
    if (!typed || (!typed.text && !context.explicit)) return null;
    const all = await tables;
    const words = new Set(context.state.doc.toString().match(/(?:[\w.]|"[^"]*")+/g));
    const named = all.filter((table) => words.has(table)).slice(0, MAX_DESCRIBED);
    const columns = (await Promise.all(named.map(describe))).flat();
    const isAfterAlias =
      typed.text.includes(".") && !all.some((table) => table.startsWith(typed.text));
    return isAfterAlias
      ? { from: typed.from + typed.text.lastIndexOf(".") + 1, options: columns }
      : {
          from: typed.from,
          options: [...columns, ...all.map((label) => ({ label, detail: "table", boost: 1 }))],
        };
  };
}
