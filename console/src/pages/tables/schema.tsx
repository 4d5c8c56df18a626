// A table's columns, and how they came to be.
import { time } from "../../lib/format.ts";
import { useSelect } from "../../lib/hooks.ts";
import { tableSql } from "../../lib/sql.ts";
import { Badge, Card } from "../../ui/layout.tsx";
import { List, type ListColumn } from "../../ui/list.tsx";
import { When } from "../../ui/states.tsx";
import type { TabProps } from "./tab.ts";

type Described = Record<"name" | "type" | "nullable" | "partitioning" | "comment", string | null>;

const COLUMNS: ListColumn<Described>[] = [
  { title: "Column", look: "name", cell: (column) => column.name },
  { title: "Type", look: "prose", cell: (column) => <code>{column.type}</code> },
  { title: "Nullable", cell: (column) => column.nullable },
  { title: "Partitioning", cell: (column) => column.partitioning },
  { title: "Comment", look: "prose", cell: (column) => column.comment },
];

interface Field {
  schema_id: number;
  is_current: boolean;
  first_used_at: string | null;
  field_id: number;
  name: string;
  type: string;
  required: boolean;
}

function changesBetween(before: Field[], after: Field[]): string[] {
  const changes = after.flatMap((field) => {
    const old = before.find((each) => each.field_id === field.field_id);
    if (!old) return `Added ${field.name} (${field.type})`;
    return [
      old.name !== field.name && `Renamed ${old.name} to ${field.name}`,
      old.type !== field.type && `Changed ${field.name} from ${old.type} to ${field.type}`,
      old.required !== field.required &&
        `Made ${field.name} ${field.required ? "required" : "optional"}`,
    ].filter((change) => change !== false);
  });
  const dropped = before.filter((old) => !after.some((field) => field.field_id === old.field_id));
  changes.push(...dropped.map((field) => `Dropped ${field.name}`));
  return changes.length > 0 ? changes : ["Changed the order, a comment or the key"];
}

interface Version extends Field {
  changes: string[];
}

function versionsOf(fields: Field[]): Version[] {
  const schemas = [...Map.groupBy(fields, (field) => field.schema_id).values()];
  const versions = schemas.map((own, index) => {
    const before = schemas[index - 1];
    const changes = before
      ? changesBetween(before, own)
      : [`Began with ${own.map((field) => field.name).join(", ")}`];
    return { ...(own[0] as Field), changes };
  });
  return versions.reverse();
}

const VERSION_COLUMNS: ListColumn<Version>[] = [
  {
    title: "Schema",
    cell: (each) => [each.schema_id, " ", each.is_current && <Badge tone="info">current</Badge>],
  },
  { title: "Oldest snapshot with it", cell: (each) => time(each.first_used_at) },
  {
    title: "Changes",
    look: "prose",
    cell: (each) => each.changes.map((change) => <p key={change}>{change}</p>),
  },
];

export function Schema({ table }: TabProps) {
  const columns = useSelect<Described>(`DESCRIBE ${tableSql(table)}`);
  const fields = useSelect<Field>(`FROM ${tableSql(table)}.schemas ORDER BY schema_id, field_id`);
  return (
    <>
      <Card flush title="Columns">
        <When loaded={columns}>
          {(rows) => <List label="Columns" rows={rows} columns={COLUMNS} />}
        </When>
      </Card>
      <Card flush title="History">
        <When loaded={fields}>
          {(rows) => <List label="Schemas" rows={versionsOf(rows)} columns={VERSION_COLUMNS} />}
        </When>
      </Card>
    </>
  );
}
