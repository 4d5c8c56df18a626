// Writing SQL in which users' text stays text, and running it a statement at a time.
import { run } from "./api.ts";

// DuckDB's reserved words, and those that begin a clause of Frazil's.
const RESERVED = new Set(
  `all analyse analyze and anti any array as asc asof asymmetric at authorization binary both by case
  cast catalog check collate collation column concurrently connection constraint create cross default
  deferrable desc describe destination distinct do else end except false fetch for foreign freeze from
  full glob grant group having if ilike in initially inner intersect into is isnull join lambda lateral
  leading left like limit natural not notnull null offset on only or order outer overlaps pivot
  pivot_longer pivot_wider placing positional primary qualify references returning right secret select
  semi show similar some summarize symmetric table tablesample then to trailing true union unique unpack
  unpivot using variadic verbose when where window with`.split(/\s+/),
);

export const text = (value: string): string => `'${value.replaceAll("'", "''")}'`;

export const word = (part: string): string =>
  /^[a-z_][a-z0-9_]*$/.test(part) && !RESERVED.has(part) ? part : `"${part.replaceAll('"', '""')}"`;

/** Of an object or a namespace, where dots separate the parts. */
export const name = (dotted: string): string => dotted.split(".").map(word).join(".");

/** A name that needs no quotes, made from any text. */
export const slug = (value: string): string =>
  value
    .toLowerCase()
    .replace(/[^a-z0-9]+/g, "_")
    .replace(/^_|_$/g, "")
    .replace(/^\d/, "t$&");

export function unusedName(wanted: string, taken: string[]): string {
  let candidate = wanted;
  for (let number = 2; taken.includes(candidate); number++) candidate = `${wanted}_${number}`;
  return candidate;
}

export type Option = [name: string, sql: string | false | undefined];

export const option = (key: string, value: string | undefined): Option => [
  key,
  value?.trim() && text(value.trim()),
];

/** Those that have a value, in brackets; or nothing if none has. */
export function optionList(options: Option[]): string {
  const items = options.filter(([, sql]) => sql).map(([key, sql]) => `${key} = ${sql}`);
  if (items.length === 0) return "";
  return items.join().length < 45 ? `(${items.join(", ")})` : `(\n  ${items.join(",\n  ")}\n)`;
}

export interface TableRef {
  connection: string | null;
  namespace: string;
  table_name: string;
}

export const namespaceSql = ({ connection, namespace }: Omit<TableRef, "table_name">): string =>
  connection ? `${word(connection)}.${name(namespace)}` : name(namespace);

export const tableSql = (table: TableRef): string =>
  `${namespaceSql(table)}.${word(table.table_name)}`;

export const tableLabel = ({ connection, namespace, table_name }: TableRef): string =>
  [connection, namespace, table_name].filter(Boolean).join(".");

export const callSql = (procedure: string, table: TableRef, ...more: string[]): string =>
  `CALL system.${procedure}(${[text(tableSql(table)), ...more].join(", ")})`;

export interface Step {
  sql: string;
  shown?: string; // If the statement holds a secret.
  undo?: string;
}

export function create(kind: string, objectName: string, rest: string): Step {
  const subject = `${kind} ${name(objectName)}`;
  return { sql: `CREATE ${subject} ${rest}`, undo: `DROP ${subject}` };
}

export function createSecret(secretName: string, value: string): Step {
  const step = create("SECRET", secretName, `AS ${text(value)}`);
  const note = `-- For git: FROM ENV ${text(slug(secretName).toUpperCase())}`;
  return { ...step, shown: `${note}\n${create("SECRET", secretName, "AS '***'").sql}` };
}

export const scriptOf = (steps: Step[]): string => steps.map((step) => `${step.sql};`).join("\n");

export const shownScriptOf = (steps: Step[]): string =>
  steps
    .map((step) => `${step.shown ?? step.sql};`)
    .join("\n\n")
    .replace(/(:\/\/[^\s/:@']*:)[^\s/]+@/g, "$1***@");

/** Gives the warnings. If a step fails, the earlier ones are undone, so a form can be sent again. */
export async function apply(steps: Step[]): Promise<string[]> {
  const warnings: string[] = [];
  const undos: string[] = [];
  try {
    for (const step of steps) {
      warnings.push(...(await run(step.sql)).flatMap((result) => result.warnings));
      if (step.undo) undos.unshift(step.undo);
    }
  } catch (error) {
    for (const undo of undos) await run(undo).catch(() => {});
    throw error;
  }
  return warnings;
}
