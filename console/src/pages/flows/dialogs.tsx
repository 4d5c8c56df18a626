// Editing and deleting a flow.
import { useState } from "preact/hooks";
import { removeUpload } from "../../lib/api.ts";
import { type Flow, isRouted, useStatus, writersOf } from "../../lib/live.ts";
import { type Dependency, type Named, ownSecretsOf, usersOf } from "../../lib/objects.ts";
import { useMay } from "../../lib/rights.ts";
import { go, link, sqlLink } from "../../lib/router.ts";
import * as sql from "../../lib/sql.ts";
import { SqlDialog } from "../../ui/dialog.tsx";
import { Checkbox, Radios } from "../../ui/fields.tsx";
import { Notice } from "../../ui/states.tsx";
import { toast } from "../../ui/toast.tsx";
import { newTiming, type Timing, TimingFields, timingOptions, WRITE_MODES } from "./timing.tsx";

export const subjectOf = (flow: Flow): string =>
  `${flow.kind === "view" ? "MATERIALIZED VIEW" : "SINK"} ${sql.name(flow.name)}`;

export function redefinitionOf(flow: Flow): string {
  const text = `${flow.create_sql};`;
  if (flow.kind === "view")
    return text.replace(
      /^CREATE\s+(OR\s+REPLACE\s+)?(MATERIALIZED\s+VIEW\s+)(IF\s+NOT\s+EXISTS\s+)?/i,
      "CREATE OR REPLACE $2",
    );
  const start = /^CREATE\s+SINK\s+(IF\s+NOT\s+EXISTS\s+)?/i;
  // An INSERT is a sink too.
  return start.test(text)
    ? text.replace(start, "CREATE OR REPLACE SINK ")
    : `DROP ${subjectOf(flow)};\n${text}`;
}

function timingOf(flow: Flow): Timing {
  const seconds = flow.commit_interval_seconds;
  const usual = newTiming(
    Number.isInteger(seconds) ? `${seconds}s` : `${Math.round(seconds * 1000)}ms`,
  );
  return flow.schedule
    ? { ...usual, isScheduled: true, cron: flow.schedule, zone: flow.time_zone ?? "" }
    : usual;
}

function alterationOf(flow: Flow, timing: Timing, mode: string): sql.Step[] {
  const before = Object.fromEntries(timingOptions(timingOf(flow)));
  const changed = timingOptions(timing).filter(
    ([key, value]) => (value || "") !== (before[key] || ""),
  );
  if (mode !== flow.write_mode) changed.push(sql.option("WRITE MODE", mode));
  const sets = sql.optionList(changed);
  const resets = changed.filter(([, value]) => !value).map(([key]) => key);
  const start = `ALTER ${subjectOf(flow)}`;
  // In this order, so that a flow which replaces its rows never runs for want of a schedule.
  return [
    ...(sets ? [{ sql: `${start} SET ${sets}` }] : []),
    ...(resets.length > 0 ? [{ sql: `${start} RESET (${resets.join(", ")})` }] : []),
  ];
}

interface DialogProps {
  flow: Flow;
  sources: Named[];
  onClose: () => void;
}

export function EditDialog({ flow, sources, onClose }: DialogProps) {
  const [timing, setTiming] = useState(timingOf(flow));
  const [mode, setMode] = useState(flow.write_mode);
  const startsReplacing = mode === "truncate_insert" && mode !== flow.write_mode;
  return (
    <SqlDialog
      title={`Edit ${flow.name}`}
      verb="Save"
      destroys={startsReplacing}
      steps={alterationOf(flow, timing, mode)}
      onClose={onClose}
      onDone={() => toast("Saved")}
    >
      {flow.write_mode !== "upsert" && sources.every((each) => each.type !== "webhook") && (
        <Radios
          label="Write mode"
          choices={WRITE_MODES.slice(0, 2)}
          value={mode}
          onChange={setMode}
        />
      )}
      {startsReplacing && (
        <Notice>The next run replaces all the rows of {sql.tableLabel(flow)}.</Notice>
      )}
      <TimingFields timing={timing} replaces={mode === "truncate_insert"} onChange={setTiming} />
      <p class="note">
        For its sources, its table or its key,{" "}
        <a href={sqlLink(redefinitionOf(flow))}>edit its SQL</a>.
      </p>
    </SqlDialog>
  );
}

const uploadOf = (source: Named): string | undefined =>
  source.create_sql.match(/FROM FILES \('[^']*\/uploads\/([\w.-]+)'\)/)?.[1];

function lossOf(source: Named): string {
  if (source.type === "webhook") return ", with any records that wait in its spool";
  return uploadOf(source) ? ", with its uploaded file" : "";
}

export function DeleteDialog({
  flow,
  sources,
  uses,
  onClose,
}: DialogProps & { uses: Dependency[] }) {
  const { administrator, role, sinks } = useStatus();
  const others = writersOf(flow, sinks).filter((each) => each.name !== flow.name);
  const own = sources.filter(
    (each) =>
      usersOf(uses, "source", each.name).length === 1 && (administrator || each.owner === role),
  );
  const [kept, setKept] = useState<string[]>([]);
  const [dropsTable, setDropsTable] = useState(false);
  const ownsTable = useMay(`TABLE ${sql.tableSql(flow)}`)("OWNERSHIP") && !isRouted(flow);
  const isView = flow.kind === "view";
  const going = own.filter((source) => !kept.includes(source.name));
  const steps = [
    `DROP ${subjectOf(flow)}`,
    ...going.map((source) => `DROP SOURCE ${sql.name(source.name)}`),
    ...going
      .flatMap((source) => ownSecretsOf(uses, source))
      .map((name) => `DROP SECRET ${sql.name(name)}`),
    ...(dropsTable ? [`DROP TABLE IF EXISTS ${sql.tableSql(flow)} PURGE`] : []),
  ];
  const finish = async (): Promise<void> => {
    await Promise.all(going.flatMap((source) => uploadOf(source) ?? []).map(removeUpload));
    toast(`Deleted the flow ${flow.name}`);
    go(link(""));
  };
  return (
    <SqlDialog
      destroys
      title={`Delete flow ${flow.name}?`}
      verb="Delete"
      steps={steps.map((text) => ({ sql: text }))}
      onClose={onClose}
      onDone={finish}
    >
      <p>
        It stops for good. The table <strong>{sql.tableLabel(flow)}</strong>{" "}
        {isView || dropsTable ? "and all its rows will go." : "keeps its rows."}
      </p>
      {own.map((source) => (
        <Checkbox
          key={source.name}
          checked={going.includes(source)}
          onChange={(goes) =>
            setKept(goes ? kept.filter((name) => name !== source.name) : [...kept, source.name])
          }
        >
          Also delete the source {source.name}
          {lossOf(source)}
        </Checkbox>
      ))}
      {others.length > 0 && (
        <p class="note">It is also written by {others.map((each) => each.name).join(" and ")}.</p>
      )}
      {!isView && ownsTable && others.length === 0 && (
        <Checkbox checked={dropsTable} onChange={setDropsTable}>
          Also delete the table {sql.tableLabel(flow)}, with its files
        </Checkbox>
      )}
      {sources.some(
        (source) => source.type === "postgres" && /PUBLICATION/i.test(source.create_sql),
      ) && (
        <Notice>
          Postgres keeps its log for this flow’s replication slot until you drop the slot there.
        </Notice>
      )}
    </SqlDialog>
  );
}
