// One flow: how it is doing, and what can be done to it.
import { useState } from "preact/hooks";
import { compact, count, duration, relative } from "../../lib/format.ts";
import { useAction } from "../../lib/hooks.ts";
import { type Flow, refresh, type Sample, samplesOf, useStatus } from "../../lib/live.ts";
import {
  type Dependency,
  type Named,
  useDependencies,
  usedBy,
  useObjects,
} from "../../lib/objects.ts";
import { useMay } from "../../lib/rights.ts";
import { link, type Route, sqlLink } from "../../lib/router.ts";
import * as sql from "../../lib/sql.ts";
import { Chart } from "../../ui/chart.tsx";
import { Code } from "../../ui/code.tsx";
import { Button, Card, Page, Stats } from "../../ui/layout.tsx";
import { Empty, Problem } from "../../ui/states.tsx";
import { toast } from "../../ui/toast.tsx";
import { Diagram } from "./diagram.tsx";
import { DeleteDialog, EditDialog, redefinitionOf, subjectOf } from "./dialogs.tsx";
import { Events, Runs } from "./history.tsx";
import { lagFormat, lagText, perSecond, rateText, StatusBadge, TargetLink } from "./parts.tsx";
import { scheduleInWords } from "./timing.tsx";

function Charts({ flow }: { flow: Flow }) {
  const samples = samplesOf(flow);
  const charts: [string, string, keyof Sample, (value: number | null) => string][] = [
    ["Rate", "Records read", "rate", perSecond],
    ["Lag", "Not read yet", "lag", lagFormat(flow)],
    ["Freshness", "Since the last commit", "age", (seconds) => `${compact(seconds)} s`],
  ];
  return (
    <div class="columns">
      {charts.map(([title, label, key, format]) => (
        <Card key={title} title={title}>
          {key === "lag" && samples.every((sample) => sample.lag === null) ? (
            <Empty icon="flow" title="The source does not tell its lag" />
          ) : (
            <Chart
              label={label}
              x={samples.map((s) => s.time)}
              series={[{ label, values: samples.map((s) => s[key]) }]}
              format={format}
            />
          )}
        </Card>
      ))}
    </div>
  );
}

/** All that it uses, each after what that uses. */
function objectsOf(kind: string, name: string, objects: Named[], uses: Dependency[]): Named[] {
  const all = usedBy(uses, kind, name).flatMap(({ uses_kind, uses_name }) => [
    ...(uses_kind === "view" ? [] : objectsOf(uses_kind, uses_name, objects, uses)),
    ...objects.filter((each) => each.kind === uses_kind && each.name === uses_name),
  ]);
  return [...new Set(all)];
}

function Sending({ source }: { source: Named }) {
  const url = new URL(
    `v1/ingest/${encodeURIComponent(source.name).replaceAll("'", "%27")}`,
    location.href,
  );
  return (
    <Card title={`Send to ${source.name}`}>
      <Code
        label={`Command for ${source.name}`}
        text={`curl -H "Authorization: Bearer $TOKEN" -d '{"id": 1}' '${url}'`}
      />
    </Card>
  );
}

function timingInWords({ schedule, time_zone, write_mode, commit_interval_seconds }: Flow): string {
  if (schedule)
    return `${scheduleInWords(schedule)?.toLowerCase() ?? schedule} (${time_zone ?? "UTC"})`;
  return write_mode === "truncate_insert"
    ? "once"
    : `commits every ${duration(commit_interval_seconds)}`;
}

function Detail({ flow }: { flow: Flow }) {
  const { now } = useStatus();
  const uses = useDependencies().data;
  const objects = useObjects().data;
  const may = useMay(subjectOf(flow));
  const action = useAction();
  const [dialog, setDialog] = useState("");
  const used = objectsOf(flow.kind, flow.name, objects ?? [], uses ?? []);
  const sources = used.filter((each) => each.kind === "source");
  const hasRuns = !!flow.schedule || flow.write_mode === "truncate_insert";
  const isPaused = flow.status === "paused";

  const alter = (words: string, done: string) => () =>
    action.start(async () => {
      toast(done, ...(await sql.apply([{ sql: `ALTER ${subjectOf(flow)} ${words}` }])));
      await refresh();
    });
  const actions = flow.kind !== "landing" && (
    <>
      {may("ALTER") && hasRuns && !isPaused && (
        <Button icon="play" onClick={alter("RUN NOW", "It is about to run")}>
          Run now
        </Button>
      )}
      {may("ALTER") && (
        <Button
          icon={isPaused ? "play" : "pause"}
          isBusy={action.isBusy}
          onClick={isPaused ? alter("RESUME", "Resumed") : alter("PAUSE", "Paused")}
        >
          {isPaused ? "Resume" : "Pause"}
        </Button>
      )}
      {may("OWNERSHIP") && (
        <>
          <Button
            href={flow.kind === "view" ? sqlLink(redefinitionOf(flow)) : undefined}
            onClick={() => setDialog("edit")}
          >
            Edit
          </Button>
          <Button disabled={!uses || !objects} onClick={() => setDialog("delete")}>
            Delete
          </Button>
        </>
      )}
    </>
  );
  const note = (
    <>
      <StatusBadge {...flow} /> {flow.kind === "view" ? "view" : flow.write_mode} into{" "}
      <TargetLink flow={flow} /> · {timingInWords(flow)}
    </>
  );
  const letters = (
    <a href={link("dead-letters", { flow: flow.name })}>{count(flow.dead_letters)}</a>
  );
  return (
    <Page title={flow.name} back={["Flows", link("")]} note={note} actions={actions}>
      <Problem error={action.error} />
      {flow.error && <Problem error={{ message: flow.error }} />}
      <Stats
        items={[
          ["Rate", rateText(flow)],
          flow.schedule ? ["Next run", relative(flow.next_run_at, now)] : ["Lag", lagText(flow)],
          ["Last commit", relative(flow.last_commit_at, now)],
          ["Rows written", count(flow.rows_written)],
          ["Dead letters", flow.dead_letters > 0 ? letters : "0"],
        ]}
      />
      <Charts flow={flow} />
      {sources
        .filter((each) => each.type === "webhook")
        .map((each) => (
          <Sending key={each.name} source={each} />
        ))}
      {hasRuns && <Runs flow={flow} />}
      <Card flush>
        <Diagram flows={[flow]} />
      </Card>
      <Events flow={flow} />
      {flow.create_sql && (
        <Card title="SQL">
          <Code
            isSql
            label="SQL"
            text={[...used, flow].map((each) => `${each.create_sql};`).join("\n\n")}
          />
        </Card>
      )}
      {dialog === "edit" && (
        <EditDialog flow={flow} sources={sources} onClose={() => setDialog("")} />
      )}
      {dialog === "delete" && (
        <DeleteDialog
          flow={flow}
          sources={sources}
          uses={uses ?? []}
          onClose={() => setDialog("")}
        />
      )}
    </Page>
  );
}

export function FlowPage({ query }: Route) {
  const flow = useStatus().sinks.find((each) => each.name === query.name);
  if (flow) return <Detail flow={flow} />;
  return (
    <Page title={query.name ?? "Flow"} back={["Flows", link("")]}>
      <Card>
        <Empty icon="flow" title="There is no such flow, or your role may not see it" />
      </Card>
    </Page>
  );
}
