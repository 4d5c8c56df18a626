// The server's status, polled while the page is in view, with a few minutes of it for charts.
import { ApiError, call, logOut } from "./api.ts";
import { type TableRef, tableLabel } from "./sql.ts";
import { Store, useStore } from "./store.ts";

const INTERVAL_MS = 2000;
const KEPT_SAMPLES = 150;

export interface Flow extends TableRef {
  id: string;
  name: string;
  kind: "sink" | "view" | "landing";
  status: string;
  error: string | null;
  next_run_at: string | null;
  write_mode: string;
  commit_interval_seconds: number;
  owner: string;
  create_sql: string | null;
  schedule: string | null;
  time_zone: string | null;
  dead_letter_table: string;
  records_read: number;
  rows_written: number;
  dead_letters: number;
  lag_records: number | null;
  lag_bytes: number | null;
  lag_seconds: number | null;
  last_commit_at: string | null;
}

export interface Status {
  version: string;
  time: string;
  needs_login: boolean;
  role: string;
  administrator: boolean;
  sinks: Flow[];
}

export interface Sample {
  time: number;
  read: number;
  rate: number | null;
  lag: number | null;
  age: number | null;
}

interface Live {
  status?: Status;
  isLoggedOut?: boolean;
  error?: Error;
}

export const live = new Store<Live>({});
let samples = new Map<string, Sample[]>();

export const samplesOf = (flow: Flow): Sample[] => samples.get(flow.id) ?? [];
export const rateOf = (flow: Flow): number | null => samplesOf(flow).at(-1)?.rate ?? null;

/** Each kind of source knows its lag in one unit. */
export const lagOf = (flow: Flow): number | null =>
  flow.lag_records ?? flow.lag_seconds ?? flow.lag_bytes;

export const isRouted = (table: TableRef): boolean =>
  `${table.namespace}${table.table_name}`.includes("{");

export const writersOf = (table: TableRef, flows: Flow[]): Flow[] =>
  flows.filter((flow) => tableLabel(flow) === tableLabel(table));

function withSample(flow: Flow, time: number): Sample[] {
  const old = samplesOf(flow);
  const last = old.at(-1);
  if (last && time - last.time < INTERVAL_MS / 2) return old;
  const read = flow.records_read;
  const sample = {
    time,
    read,
    rate: last ? (1000 * Math.max(read - last.read, 0)) / (time - last.time) : null,
    lag: lagOf(flow),
    age: flow.last_commit_at ? Math.max(time - Date.parse(flow.last_commit_at), 0) / 1000 : null,
  };
  return [...old.slice(1 - KEPT_SAMPLES), sample];
}

let lastRequest = 0;

export async function refresh(): Promise<void> {
  const request = ++lastRequest;
  const outcome = await call<Status>("GET", "v1/status").catch((error: Error) => error);
  if (request !== lastRequest) return;
  if (outcome instanceof ApiError && outcome.code === 401) {
    logOut();
    if (live.value.status) location.reload(); // Which forgets all that this role has typed.
    live.set({ isLoggedOut: true });
  } else if (outcome instanceof Error) {
    live.set({ ...live.value, error: outcome });
  } else {
    const time = Date.parse(outcome.time);
    samples = new Map(outcome.sinks.map((flow) => [flow.id, withSample(flow, time)]));
    live.set({ status: outcome });
  }
}

export async function keepRefreshing(): Promise<never> {
  for (await refresh(); ; ) {
    await new Promise((resolve) => setTimeout(resolve, INTERVAL_MS));
    if (!document.hidden && !live.value.isLoggedOut) await refresh();
  }
}

const NOBODY: Status = {
  version: "",
  time: "",
  needs_login: true,
  role: "",
  administrator: false,
  sinks: [],
};

/** `now` is by the server's clock. */
export function useStatus(): Status & { now: number } {
  const status = useStore(live).status ?? NOBODY;
  return { ...status, now: Date.parse(status.time) };
}
