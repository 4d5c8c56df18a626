// When a flow writes, and how: the choices that a new flow and an edited one share.
import { type Option, option } from "../../lib/sql.ts";
import { type Choice, Field, Radios } from "../../ui/fields.tsx";

export const WRITE_MODES: Choice[] = [
  ["insert", "insert", "Add what is new."],
  ["truncate_insert", "truncate_insert", "Read everything, and replace all the rows."],
  ["upsert", "upsert", "Keep the newest row of each key."],
];

export interface Timing {
  isScheduled: boolean;
  interval: string;
  cron: string;
  zone: string;
}

export const newTiming = (interval: string): Timing => ({
  isScheduled: false,
  interval,
  cron: "0 * * * *",
  zone: "UTC",
});

export const timingOptions = ({ isScheduled, interval, cron, zone }: Timing): Option[] =>
  isScheduled
    ? [option("SCHEDULE", cron), option("TIME ZONE", zone)]
    : [option("COMMIT INTERVAL", interval), ["SCHEDULE", false], ["TIME ZONE", false]];

const SCHEDULES: Record<string, string> = {
  "*/15 * * * *": "Every 15 minutes",
  "0 * * * *": "Every hour",
  "0 3 * * *": "Every day at 03:00",
  "0 3 * * mon": "Every Monday at 03:00",
};

export const scheduleInWords = (cron: string): string | undefined =>
  Object.hasOwn(SCHEDULES, cron) ? SCHEDULES[cron] : undefined;

interface Props {
  timing: Timing;
  replaces: boolean;
  onChange: (timing: Timing) => void;
}

export function TimingFields({ timing, replaces, onChange }: Props) {
  const set = (key: keyof Timing) => (value: string) => onChange({ ...timing, [key]: value });
  const choices: Choice[] = [
    replaces
      ? ["", "Once", "Now, and whenever the flow starts again."]
      : ["", "All the time", "Follow the source, and commit as it goes."],
    ["scheduled", "On a schedule", "Each run reads to the end of the source."],
  ];
  return (
    <>
      <Radios
        label="When"
        choices={choices}
        value={timing.isScheduled ? "scheduled" : ""}
        onChange={(value) => onChange({ ...timing, isScheduled: !!value })}
      />
      {timing.isScheduled ? (
        <div class="fields">
          <Field
            label="Schedule"
            required
            suggestions={Object.keys(SCHEDULES)}
            hint={
              scheduleInWords(timing.cron) ?? "Minute, hour, day, month and weekday, as in cron."
            }
            value={timing.cron}
            onChange={set("cron")}
          />
          <Field
            label="Time zone"
            suggestions={["UTC", ...Intl.supportedValuesOf("timeZone")]}
            value={timing.zone}
            onChange={set("zone")}
          />
        </div>
      ) : (
        !replaces && (
          <div class="fields">
            <Field
              label="Commit interval"
              required
              suggestions={["1s", "10s", "1min", "5min"]}
              hint="How long a row waits. Longer makes fewer, larger files."
              value={timing.interval}
              onChange={set("interval")}
            />
          </div>
        )
      )}
    </>
  );
}
