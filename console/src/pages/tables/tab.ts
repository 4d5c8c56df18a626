import type { Flow } from "../../lib/live.ts";
import type { TableRef } from "../../lib/sql.ts";

/** What each tab of a table's page gets. */
export interface TabProps {
  table: TableRef;
  writers: Flow[];
  mayAlter: boolean;
  onChange: () => void;
}
