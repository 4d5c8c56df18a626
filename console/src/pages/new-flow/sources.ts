// Each kind of source: its fields, and the statements that they mean.
import { type Named, namesOf } from "../../lib/objects.ts";
import * as sql from "../../lib/sql.ts";
import { option, optionList } from "../../lib/sql.ts";
import { type Choice, choicesOf, type FieldSpec, type Values } from "../../ui/fields.tsx";

export interface SourceKind {
  label: string;
  isForAnyRole?: boolean;
  fields: (objects: Named[]) => NeedyField[];
  /** What to call its table. */
  suggest: (values: Values) => string | undefined;
  /** What follows the source's name. `secret` declares one, and gives the words that use it. */
  clauses?: (values: Values, secret: (value: string) => string) => string;
}

/** A field that lists connections says which form makes one. */
export interface NeedyField extends FieldSpec {
  needs?: string;
}

function connection(
  objects: Named[],
  type: string,
  key: string,
  label: string,
  needs: string,
): NeedyField {
  const names = namesOf(objects, "connection", type);
  const choices: Choice[] = names.length > 0 ? choicesOf(names) : [["", "None yet"]];
  return { key, label, choices, required: true, needs };
}

const hasRegistry = ({ format = "" }: Values): boolean => ["AVRO", "PROTOBUF"].includes(format);
const isSnowplow = ({ format }: Values): boolean => format === "SNOWPLOW";

const MESSAGE_FORMATS: Choice[] = [
  ["JSON", "JSON"],
  ["AVRO", "Avro"],
  ["PROTOBUF", "Protobuf"],
  ["SNOWPLOW", "Snowplow"],
  ["TEXT", "Text"],
  ["BYTES", "Bytes"],
];
const FILE_FORMATS: Choice[] = [
  ["", "Work it out"],
  ["CSV", "CSV"],
  ["JSON", "JSON"],
  ["PARQUET", "Parquet"],
  ["AVRO", "Avro"],
  ["SNOWPLOW", "Snowplow"],
];

function formatFields(objects: Named[], choices: Choice[]): NeedyField[] {
  const registry = connection(
    objects,
    "confluent-schema-registry",
    "registry",
    "Schema registry",
    "registry",
  );
  const events: Choice[] = [
    ["events", "Enriched events"],
    ["failed_events", "Failed events"],
  ];
  return [
    { key: "format", label: "Format", choices },
    ...(choices === MESSAGE_FORMATS ? [{ ...registry, when: hasRegistry }] : []),
    { ...connection(objects, "iglu", "iglu", "Iglu", "iglu"), when: isSnowplow },
    {
      key: "events",
      label: "Events",
      choices: events,
      when: isSnowplow,
      hint: "Enrich has a stream for each. Give each a flow of its own.",
    },
  ];
}

function format(v: Values): string {
  if (!v.format) return "";
  const registry =
    v.registry && ` USING CONFLUENT SCHEMA REGISTRY CONNECTION ${sql.name(v.registry)}`;
  const iglu = v.iglu && ` USING IGLU CONNECTION ${sql.name(v.iglu)}`;
  return `\n  FORMAT ${v.format}${registry || iglu || ""}${v.envelope ? ` ENVELOPE ${v.envelope}` : ""}`;
}

const START: FieldSpec = {
  key: "start",
  label: "Start at",
  choices: [
    ["", "The oldest record"],
    ["latest", "New records"],
  ],
};

const stream = (kind: string, key: string) => (v: Values) =>
  `FROM ${kind} CONNECTION ${sql.name(v.connection || "name")} ${optionList([[key, sql.text(v.stream?.trim() ?? "")], option(v.start === "latest" ? "START AT" : "START TIMESTAMP", v.start)])}${format(v)}`;

const files = (v: Values): string =>
  `FROM FILES (${sql.text(v.path?.trim() ?? "")})${v.aws ? ` USING AWS CONNECTION ${sql.name(v.aws)}` : ""}${format(v)}`;

const stemOf = (path = ""): string | undefined =>
  path
    .split("/")
    .map((part) => part.replace(/\..*/, ""))
    .findLast((part) => /^[^*?[{]+$/.test(part));

export const isPublication = (v: Values): boolean => v.read === "publication";

export const SOURCE_KINDS = {
  kafka: {
    label: "Kafka",
    isForAnyRole: true,
    fields: (objects) => [
      connection(objects, "kafka", "connection", "Connection", "kafka"),
      { key: "stream", label: "Topic", required: true },
      ...formatFields(objects, MESSAGE_FORMATS),
      START,
      {
        key: "envelope",
        label: "Records are",
        choices: [
          ["", "Events"],
          ["DEBEZIUM", "Debezium’s changes"],
        ],
        when: (v) => v.format === "JSON" || v.format === "AVRO",
      },
    ],
    suggest: (v) => v.events || v.stream,
    clauses: stream("KAFKA", "TOPIC"),
  },
  postgres: {
    label: "Postgres",
    isForAnyRole: true,
    fields: (objects) => [
      connection(objects, "postgres", "connection", "Connection", "postgres"),
      {
        key: "read",
        label: "Read",
        choices: [
          ["query", "The rows of a query"],
          ["publication", "Changes, as they happen"],
        ],
      },
      {
        key: "query",
        label: "Query",
        type: "lines",
        required: true,
        placeholder: "SELECT * FROM orders",
        when: (v) => !isPublication(v),
      },
      { key: "publication", label: "Publication", required: true, when: isPublication },
      {
        key: "table",
        label: "Only this table",
        hint: "By default all, each to a table of its own.",
        when: isPublication,
      },
    ],
    suggest: (v) =>
      v.table?.split(".").at(-1) ||
      v.publication ||
      v.query?.match(/\bfrom\s+(?:\S+\.)?"?(\w+)/i)?.[1],
    clauses: (v) => {
      const start = `FROM POSTGRES CONNECTION ${sql.name(v.connection || "name")}`;
      if (!isPublication(v))
        return `${start}\n  (QUERY = ${sql.text(v.query?.trim().replace(/;$/, "") ?? "")})`;
      const tables = v.table ? `FOR TABLES (${sql.name(v.table.trim())})` : "FOR ALL TABLES";
      return `${start} (PUBLICATION = ${sql.text(v.publication ?? "")}) ${tables}`;
    },
  },
  kinesis: {
    label: "Kinesis",
    isForAnyRole: true,
    fields: (objects) => [
      connection(objects, "aws", "connection", "Connection", "aws"),
      { key: "stream", label: "Stream", required: true },
      ...formatFields(objects, MESSAGE_FORMATS),
      START,
    ],
    suggest: (v) => v.events || v.stream,
    clauses: stream("KINESIS", "STREAM"),
  },
  files: {
    label: "Files",
    fields: (objects) => [
      {
        key: "path",
        label: "Path",
        required: true,
        placeholder: "s3://bucket/logs/*.jsonl",
        hint: "A file, folder or glob: on the server, or in a bucket.",
      },
      {
        key: "aws",
        label: "Read S3 as",
        choices: [["", "The server"], ...choicesOf(namesOf(objects, "connection", "aws"))],
        when: ({ path = "" }) => path.startsWith("s3://"),
      },
      ...formatFields(objects, FILE_FORMATS),
    ],
    suggest: (v) => v.events || stemOf(v.path),
    clauses: files,
  },
  upload: {
    label: "Upload",
    fields: (objects) => formatFields(objects, FILE_FORMATS),
    suggest: (v) => stemOf(v.file),
    clauses: files,
  },
  webhook: {
    label: "Webhook",
    isForAnyRole: true,
    fields: () => [
      {
        key: "token",
        label: "Token",
        type: "password",
        hint: "What senders present. With none, they log in as a role.",
      },
    ],
    suggest: () => "webhook",
    clauses: (v, secret) =>
      `FROM WEBHOOK ${v.token ? `(TOKEN = ${secret(v.token)}) ` : ""}FORMAT JSON`,
  },
  demo: {
    label: "Demo",
    isForAnyRole: true,
    fields: () => [
      { key: "rate", label: "Records a second", required: true, initial: "50", pattern: "\\d+" },
    ],
    suggest: () => "demo_clicks",
    clauses: (v) =>
      `FROM LOAD GENERATOR CLICKS (RECORDS PER SECOND = ${Number.parseInt(v.rate ?? "", 10) || 1})`,
  },
  existing: {
    label: "Existing",
    isForAnyRole: true,
    fields: (objects) => [
      {
        key: "source",
        label: "Source",
        required: true,
        choices: choicesOf(namesOf(objects, "source")),
      },
    ],
    suggest: (v) => v.source,
  },
} satisfies Record<string, SourceKind>;

export type SourceType = keyof typeof SOURCE_KINDS;

export const kindOf = (type: SourceType): SourceKind => SOURCE_KINDS[type];
