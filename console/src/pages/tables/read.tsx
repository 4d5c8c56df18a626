// How to read a table from other engines.
import { useStatus } from "../../lib/live.ts";
import { useObjects } from "../../lib/objects.ts";
import * as sql from "../../lib/sql.ts";
import { Code } from "../../ui/code.tsx";
import { Card } from "../../ui/layout.tsx";
import { When } from "../../ui/states.tsx";
import type { TabProps } from "./tab.ts";

interface Catalog {
  type: string;
  url: string;
  warehouse: string;
  account: string;
  needsToken: boolean;
}

function catalogOf(definition: string): Catalog {
  const read = (option: string): string =>
    definition
      .match(new RegExp(`[(,]\\s*${option}\\s*=?\\s*'((?:[^']|'')*)'`, "i"))?.[1]
      ?.replaceAll("''", "'") ?? "";
  return {
    type: read("CATALOG TYPE").toUpperCase() || "REST",
    url: read("URL"),
    warehouse: read("WAREHOUSE"),
    account: read("ACCOUNT ID"),
    needsToken: /\b(CREDENTIAL|TOKEN|PASSWORD)\b/i.test(definition),
  };
}

/** The catalog's properties, by Iceberg's usual names. */
function propertiesOf({ type, url, warehouse, needsToken }: Catalog): [string, string][] {
  const region = warehouse.split(":")[3] ?? "REGION";
  const byType: Record<string, Record<string, string>> = {
    GLUE: { type: "glue", warehouse },
    SQL: { type: "sql", uri: url || `sqlite:///${warehouse}/catalog.db` },
    S3TABLESREST: {
      type: "rest",
      uri: url || `https://s3tables.${region}.amazonaws.com/iceberg`,
      warehouse,
      "rest.sigv4-enabled": "true",
      "rest.signing-name": "s3tables",
      "rest.signing-region": region,
    },
  };
  const rest = { type: "rest", uri: url, warehouse, token: needsToken ? "TOKEN" : "" };
  return Object.entries(byType[type] ?? rest).filter(([, value]) => value);
}

function duckDb(
  { type, url, warehouse, account, needsToken }: Catalog,
  table: sql.TableRef,
): string {
  if (type === "SQL")
    return `FROM iceberg_scan(${sql.text([warehouse, ...table.namespace.split("."), table.table_name].join("/"))});`;
  const login = needsToken ? "TOKEN 'TOKEN'" : "AUTHORIZATION_TYPE 'none'";
  const attach =
    type === "REST"
      ? `ATTACH ${sql.text(warehouse)} AS lake (TYPE iceberg, ENDPOINT ${sql.text(url)}, ${login});`
      : `CREATE SECRET (TYPE s3, PROVIDER credential_chain);\nATTACH ${sql.text(type === "GLUE" ? account || ":" : warehouse)} AS lake (TYPE iceberg, ENDPOINT_TYPE ${type === "GLUE" ? "glue" : "s3_tables"});`;
  return `${attach}\nFROM lake.${sql.word(table.namespace)}.${sql.word(table.table_name)};`;
}

function pyIceberg(catalog: Catalog, table: sql.TableRef): string {
  const settings = propertiesOf(catalog).map(
    ([key, value]) => `    "${key}": ${JSON.stringify(value)},\n`,
  );
  const name = [...table.namespace.split("."), table.table_name].map((part) =>
    JSON.stringify(part),
  );
  return `from pyiceberg.catalog import load_catalog

catalog = load_catalog("frazil", **{\n${settings.join("")}})
rows = catalog.load_table((${name.join(", ")})).scan().to_arrow()`;
}

function spark(catalog: Catalog, table: sql.TableRef): string {
  const quoted = (words: string): string => `'${words.replaceAll("'", "'\\''")}'`;
  const forJava = (key: string, value: string): string =>
    catalog.type !== "SQL"
      ? value
      : key === "type"
        ? "jdbc"
        : `jdbc:${value.replace("sqlite:///", "sqlite:")}`;
  const settings = [
    ["", "org.apache.iceberg.spark.SparkCatalog"],
    ...propertiesOf(catalog).map(([key, value]) => [`.${key}`, forJava(key, value)]),
  ];
  const name = [...table.namespace.split("."), table.table_name].map(
    (part) => `\`${part.replaceAll("`", "``")}\``,
  );
  return [
    "spark-sql --packages org.apache.iceberg:iceberg-spark-runtime-4.1_2.13:1.12.0,org.apache.iceberg:iceberg-aws-bundle:1.12.0",
    ...settings.map(
      ([key, value]) => `--conf ${quoted(`spark.sql.catalog.frazil${key}=${value}`)}`,
    ),
    `-e ${quoted(`SELECT * FROM frazil.${name.join(".")}`)}`,
  ].join(" \\\n  ");
}

export function Snippets({ table }: TabProps) {
  const { needs_login } = useStatus();
  const url = new URL(".", location.href).href.replace(/\/$/, "");
  const own: Catalog = { type: "REST", url, warehouse: "", account: "", needsToken: needs_login };
  return (
    <When loaded={useObjects()}>
      {(objects) => {
        const connection = objects.find(
          (each) => each.kind === "connection" && each.name === table.connection,
        );
        const catalog = connection ? catalogOf(connection.create_sql) : own;
        return [
          <p class="note">
            Engines read the files themselves, so they need access to the warehouse’s folder or
            bucket.
            {catalog === own && needs_login && " Make a token with CREATE TOKEN."}
          </p>,
          ...Object.entries({ DuckDB: duckDb, PyIceberg: pyIceberg, Spark: spark }).map(
            ([engine, write]) => (
              <Card key={engine} title={engine}>
                <Code
                  isSql={engine === "DuckDB"}
                  label={`For ${engine}`}
                  text={write(catalog, table)}
                />
              </Card>
            ),
          ),
        ];
      }}
    </When>
  );
}
