// Numbers, sizes and times as people read them.

const NONE = "–";
const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const brief = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const moment = new Intl.DateTimeFormat("sv", { dateStyle: "short", timeStyle: "medium" });

type Amount = number | null | undefined;

export const count = (value: Amount): string => (value == null ? NONE : whole.format(value));
export const compact = (value: Amount): string => (value == null ? NONE : brief.format(value));

export const plural = (value: number, noun: string): string =>
  `${count(value)} ${noun}${value === 1 ? "" : "s"}`;

export const percent = (share: number): string =>
  `${(100 * share || 0).toFixed(share > 0 && share < 0.1 ? 1 : 0)}%`;

export function bytes(value: Amount): string {
  if (value == null) return NONE;
  const units = ["B", "KiB", "MiB", "GiB", "TiB", "PiB"];
  const power = Math.min(Math.floor(Math.log2(Math.max(value, 1)) / 10), units.length - 1);
  const scaled = value / 1024 ** power;
  return `${Number(scaled.toFixed(scaled < 10 ? 1 : 0))} ${units[power]}`;
}

export function duration(seconds: Amount): string {
  if (seconds == null) return NONE;
  if (seconds > 0 && seconds < 1) return `${Math.round(seconds * 1000)} ms`;
  if (seconds < 90) return `${Math.round(seconds)} s`;
  if (seconds < 5400) return `${Math.round(seconds / 60)} min`;
  return seconds < 172_800
    ? `${Math.round(seconds / 3600)} h`
    : `${Math.round(seconds / 86_400)} d`;
}

/** In the browser's time zone. */
export const time = (value: string | number | null): string =>
  value == null ? NONE : moment.format(new Date(value));

export function relative(value: string | null, now: number): string {
  if (!value) return NONE;
  const seconds = Math.round((now - Date.parse(value)) / 1000);
  if (Math.abs(seconds) < 1) return "just now";
  return seconds > 0 ? `${duration(seconds)} ago` : `in ${duration(-seconds)}`;
}

export const sentence = (words: string): string =>
  /^\w+:\/\//.test(words) ? words : words.charAt(0).toUpperCase() + words.slice(1);

/** The server's errors are a cause, a fix after the first full stop outside brackets, and lines of SQL. */
export function explain(message: string): { cause: string; fix: string; excerpt: string } {
  const at = message.search(/\n +\d+ \|/);
  const words = at < 0 ? message : message.slice(0, at);
  const excerpt = at < 0 ? "" : message.slice(at + 1);
  let depth = 0;
  for (const { 0: mark, index } of words.matchAll(/[()]|\. /g)) {
    depth += mark === "(" ? 1 : mark === ")" ? -1 : 0;
    if (mark === ". " && depth <= 0) {
      return { cause: words.slice(0, index), fix: words.slice(index + 2), excerpt };
    }
  }
  return { cause: words, fix: "", excerpt };
}
