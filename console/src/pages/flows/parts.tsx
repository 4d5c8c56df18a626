// How a flow's facts are shown, wherever that is.
import { bytes, compact, count, duration } from "../../lib/format.ts";
import { type Flow, isRouted, lagOf, rateOf, samplesOf } from "../../lib/live.ts";
import { link, tableLink } from "../../lib/router.ts";
import { tableLabel } from "../../lib/sql.ts";
import { Badge, type Tone } from "../../ui/layout.tsx";

const TONES: Record<string, Tone> = {
  running: "good",
  starting: "info",
  scheduled: "info",
  stalled: "warn",
  failed: "bad",
};

export const toneOf = (status: string, error: string | null): Tone =>
  error && status === "scheduled" ? "bad" : (TONES[status] ?? "plain");

export function StatusBadge({ status, error }: { status: string; error: string | null }) {
  return (
    <Badge tone={toneOf(status, error)}>
      {error && status === "scheduled" ? "run failed" : status}
    </Badge>
  );
}

export function TargetLink({ flow }: { flow: Flow }) {
  const all = link("tables", { connection: flow.connection, search: flow.namespace.split("{")[0] });
  return <a href={isRouted(flow) ? all : tableLink(flow)}>{tableLabel(flow)}</a>;
}

export const perSecond = (rate: number | null): string =>
  rate === null ? "–" : `${compact(rate)}/s`;
export const rateText = (flow: Flow): string => perSecond(rateOf(flow));

/** For the unit of `lagOf`. */
export const lagFormat = (flow: Flow): ((lag: number | null) => string) =>
  flow.lag_records !== null ? count : flow.lag_seconds !== null ? duration : bytes;

export const lagText = (flow: Flow): string => lagFormat(flow)(lagOf(flow));

const SPARK_POINTS = 30;

export function Sparkline({ flow }: { flow: Flow }) {
  const rates = samplesOf(flow)
    .slice(-SPARK_POINTS)
    .flatMap((sample) => sample.rate ?? []);
  const top = 1.3 * Math.max(...rates, 1);
  const points = rates.map(
    (rate, i) => `${2 * (SPARK_POINTS - rates.length + i)},${15 - (13 * rate) / top}`,
  );
  return (
    <svg class="sparkline" viewBox="0 0 60 16" aria-hidden="true">
      <polyline points={points.join(" ")} />
    </svg>
  );
}
