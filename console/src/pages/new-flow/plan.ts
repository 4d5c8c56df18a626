// From what has been chosen on the page to the statements of a flow.
import { type Named, namesOf } from "../../lib/objects.ts";
import * as sql from "../../lib/sql.ts";
import { option, type Step, type TableRef } from "../../lib/sql.ts";
import { type Values, valuesOf, visibleOf } from "../../ui/fields.tsx";
import { type Timing, timingOptions } from "../flows/timing.tsx";
import { isPublication, kindOf, type SourceType } from "./sources.ts";

export interface SourceChoice {
  type: SourceType;
  typed: Values;
}

export interface Partition {
  column: string;
  transform: string; // With $ for the column.
}

/** What is left out follows from the rest. */
export interface Choices {
  sources: SourceChoice[];
  destination: string; // Empty for the server's warehouse.
  namespace: string;
  table?: string;
  name?: string;
  mode?: string;
  key: string;
  partitions: Partition[];
  timing: Timing;
  runsNow: boolean;
  begunAt: string; // When the form was opened.
}

export interface Source {
  type: SourceType;
  values: Values;
  isComplete: boolean;
}

export function sourceOf({ type, typed }: SourceChoice, objects: Named[]): Source {
  const specs = kindOf(type).fields(objects);
  const values = { ...typed, ...valuesOf(specs, typed) };
  const hasAll = visibleOf(specs, values).every(
    (spec) => !spec.required || values[spec.key]?.trim(),
  );
  return { type, values, isComplete: hasAll && (type !== "upload" || !!values.path) };
}

/** The statements that declare the sources, and the words for a sink to read them. */
function inputOf(sources: Source[], flow: string, prefix: string, objects: Named[]) {
  const steps: Step[] = [];
  const taken = [...namesOf(objects, "source"), ...namesOf(objects, "view")];
  const names = sources.map(({ type, values }) => {
    const { clauses } = kindOf(type);
    if (!clauses) return values.source ?? "";
    const name = sql.unusedName(`${prefix}${flow}_source`, taken);
    taken.push(name);
    const secret = (value: string): string => {
      const secretName = sql.unusedName(`${name}_token`, namesOf(objects, "secret"));
      steps.push(sql.createSecret(secretName, value));
      return `SECRET ${sql.name(secretName)}`;
    };
    const rest = clauses(values, secret);
    steps.push(sql.create("SOURCE", name, rest));
    return name;
  });
  const branches = names.map((name) => `SELECT * FROM ${sql.name(name)}`);
  const from =
    names.length > 1 ? `(\n  ${branches.join("\n  UNION ALL\n  ")}\n)` : sql.name(names[0] ?? "");
  return { steps, from };
}

/** A publication cannot be sampled, but one of its tables can. A new webhook has no records. */
function sampleOf(source: Source): Source | undefined {
  const { type, values, isComplete } = source;
  if (!isComplete || type === "webhook") return undefined;
  if (!isPublication(values)) return { ...source, values: { ...values, start: "" } };
  const query = `SELECT * FROM ${sql.name(values.table?.trim() ?? "")} LIMIT 100`;
  return values.table ? { ...source, values: { ...values, read: "query", query } } : undefined;
}

export const PREVIEW_SINK = "console_preview";

export interface Plan {
  sources: Source[];
  name: string;
  table: TableRef;
  mode: string;
  hasChanges: boolean; // The source brings its own keys.
  steps: Step[];
  previewDraft?: string;
}

function isWebhook({ type, values }: Source, objects: Named[]): boolean {
  const isExisting = !kindOf(type).clauses;
  return isExisting
    ? namesOf(objects, "source", "webhook").includes(values.source ?? "")
    : type === "webhook";
}

/** Each run would begin at the end again, and find nothing. */
const withFixedStart = (source: Source, time: string): Source =>
  source.values.start === "latest"
    ? { ...source, values: { ...source.values, start: time } }
    : source;

function modeOf(
  choices: Choices,
  sources: Source[],
  hasChanges: boolean,
  objects: Named[],
): string {
  if (choices.mode) return choices.mode;
  if (hasChanges) return "upsert";
  const isWhole = (source: Source): boolean => source.type === "postgres";
  const canReplace = !sources.some((source) => isWebhook(source, objects));
  return (choices.timing.isScheduled && canReplace) || sources.every(isWhole)
    ? "truncate_insert"
    : "insert";
}

function keyClause(key: string, hasChanges: boolean): string {
  const columns = key
    .split(",")
    .map((column) => column.trim())
    .filter(Boolean);
  if (columns.length === 0 && hasChanges) return "";
  return `\n  KEY (${columns.map(sql.word).join(", ")}) NOT ENFORCED ENVELOPE UPSERT`;
}

/** What follows the sink's INTO clause. */
function sinkClauses(choices: Choices, mode: string, hasChanges: boolean): string {
  const envelope =
    mode === "upsert" ? keyClause(choices.key, hasChanges) : hasChanges ? "\n  ENVELOPE NONE" : "";
  const terms = choices.partitions
    .filter(({ column }) => column)
    .map(({ column, transform }) => transform.replace("$", () => sql.word(column)));
  const options = sql.optionList([
    option("WRITE MODE", mode === "truncate_insert" ? mode : ""),
    ["PARTITION BY", terms.length > 0 && `(${terms.join(", ")})`],
    ...timingOptions(choices.timing),
  ]);
  return options ? `${envelope}\n  WITH ${options.replaceAll("\n", "\n  ")}` : envelope;
}

/** Nothing until all the sources are complete, and one of them can be sampled. */
function previewDraftOf(
  sources: Source[],
  into: string,
  prefix: string,
  objects: Named[],
): string | undefined {
  const samples = sources.map(sampleOf).filter((each) => each !== undefined);
  if (samples.length === 0 || sources.some((source) => !source.isComplete)) return undefined;
  const { steps, from } = inputOf(samples, PREVIEW_SINK, prefix, objects);
  steps.push(sql.create("SINK", PREVIEW_SINK, `FROM ${from} ${into} ENVELOPE NONE`));
  return sql.scriptOf(steps);
}

export function planOf(
  choices: Choices,
  objects: Named[],
  flows: string[],
  isAdministrator: boolean,
): Plan {
  const sources = choices.sources.map((each) => sourceOf(each, objects));
  const first = sources[0];
  const hint = first && kindOf(first.type).suggest(first.values);
  const suggested = hint ? sql.slug(hint) || "data" : "";
  const routes = sources.some(({ values }) => isPublication(values) && !values.table);
  const table_name = choices.table ?? (routes ? "{table}" : suggested);
  const name =
    choices.name ?? sql.unusedName((routes ? suggested : sql.slug(table_name)) || "flow", flows);
  const named = objects.find((o) => o.kind === "destination" && o.name === choices.destination);
  const table = {
    connection: named?.connection ?? null,
    namespace: named?.namespace ?? choices.namespace,
    table_name,
  };
  const into = (target: string): string =>
    named
      ? `INTO DESTINATION ${sql.name(named.name)} (TABLE = ${sql.text(target)})`
      : `INTO ICEBERG (NAMESPACE = ${sql.text(table.namespace)}, TABLE = ${sql.text(target)})`;
  // Another role may create sources only in the namespaces where it may create tables.
  const prefix = isAdministrator || table.namespace === "public" ? "" : `${table.namespace}.`;

  const hasChanges = sources.some(({ values }) => isPublication(values) || !!values.envelope);
  const mode = modeOf(choices, sources, hasChanges, objects);
  const hasRuns = choices.timing.isScheduled || mode === "truncate_insert";
  const read = sources.map((each) => (hasRuns ? withFixedStart(each, choices.begunAt) : each));
  const { steps, from } = inputOf(read, sql.slug(name), prefix, objects);
  const clauses = sinkClauses(choices, mode, hasChanges);
  steps.push(sql.create("SINK", name, `FROM ${from}\n  ${into(table_name)}${clauses}`));
  if (choices.timing.isScheduled && choices.runsNow)
    steps.push({ sql: `ALTER SINK ${sql.name(name)} RUN NOW` });

  const previewDraft = previewDraftOf(sources, into(PREVIEW_SINK), prefix, objects);
  return { sources, name, table, mode, hasChanges, steps, previewDraft };
}
