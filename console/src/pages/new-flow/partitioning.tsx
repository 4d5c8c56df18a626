import type { Column } from "../../lib/api.ts";
import { type Choice, Field } from "../../ui/fields.tsx";
import { Button, Card } from "../../ui/layout.tsx";
import type { Partition } from "./plan.ts";

const TRANSFORMS: Choice[] = [
  ["day($)", "Day"],
  ["hour($)", "Hour"],
  ["month($)", "Month"],
  ["year($)", "Year"],
  ["$", "Value"],
  ["bucket(16, $)", "16 buckets"],
  ["bucket(128, $)", "128 buckets"],
];

interface Props {
  partitions: Partition[];
  columns: Column[];
  onChange: (partitions: Partition[]) => void;
}

export function Partitioning({ partitions, columns, onChange }: Props) {
  const add = (): void => {
    const time = columns.find((column) => /^(timestamp|date)/.test(column.type));
    const isByDay = time && partitions.length === 0;
    onChange([
      ...partitions,
      isByDay ? { column: time.name, transform: "day($)" } : { column: "", transform: "$" },
    ]);
  };
  return (
    <Card
      title="4. Partitioning"
      actions={
        <Button icon="plus" onClick={add}>
          Add a field
        </Button>
      }
    >
      {partitions.length === 0 && (
        <p class="note">
          None, which suits most tables of less than 100 GB. Snowplow’s events have their own.
        </p>
      )}
      {partitions.map((each, index) => (
        <div class="fields removable">
          <Field
            label="Column"
            required
            suggestions={columns.map((column) => column.name)}
            value={each.column}
            onChange={(column) => onChange(partitions.with(index, { ...each, column }))}
          />
          <Field
            label="By"
            choices={TRANSFORMS}
            value={each.transform}
            onChange={(transform) => onChange(partitions.with(index, { ...each, transform }))}
          />
          <Button
            look="quiet"
            icon="close"
            label="Remove this field"
            onClick={() => onChange(partitions.toSpliced(index, 1))}
          />
        </div>
      ))}
    </Card>
  );
}
