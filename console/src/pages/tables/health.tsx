// Whether a table needs upkeep, in a word.
import { percent } from "../../lib/format.ts";
import type { TableRef } from "../../lib/sql.ts";
import { Badge, type Tone } from "../../ui/layout.tsx";

export interface Health extends TableRef {
  error?: string | null;
  stored_rows?: number;
  deleted_rows?: number;
  data_files?: number;
  small_files?: number;
  data_bytes?: number;
  snapshots?: number;
  last_commit_at?: string | null;
}

const MANY_SMALL_FILES = 100;
const MANY_DELETED = 0.3; // As for rewrite_data_files.

export const deletedShare = ({ deleted_rows, stored_rows }: Health): number =>
  Math.min((deleted_rows ?? 0) / (stored_rows || 1), 1);

export function verdictOf(table: Health): [Tone, string] | undefined {
  if (table.error) return ["bad", "unreadable"];
  if (table.data_files === undefined) return undefined;
  if (deletedShare(table) >= MANY_DELETED)
    return ["warn", `${percent(deletedShare(table))} deleted`];
  if ((table.small_files ?? 0) >= MANY_SMALL_FILES) return ["warn", "many small files"];
  return table.data_files > 0 ? ["good", "tidy"] : ["plain", "empty"];
}

export function HealthBadge({ table }: { table: Health }) {
  const verdict = verdictOf(table);
  return verdict ? <Badge tone={verdict[0]}>{verdict[1]}</Badge> : <>–</>;
}
