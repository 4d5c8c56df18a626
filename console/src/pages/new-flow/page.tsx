// A new flow, from its sources to its schedule, on one page beside its SQL.
import { useState } from "preact/hooks";
import { select } from "../../lib/api.ts";
import { plural } from "../../lib/format.ts";
import { useAction, useLoad, useSettled } from "../../lib/hooks.ts";
import { isRouted, refresh, useStatus, writersOf } from "../../lib/live.ts";
import { type Named, namesOf, useObjects } from "../../lib/objects.ts";
import { useCreatable } from "../../lib/rights.ts";
import { flowLink, go, link, type Route } from "../../lib/router.ts";
import * as sql from "../../lib/sql.ts";
import { Code } from "../../ui/code.tsx";
import { SqlDialog } from "../../ui/dialog.tsx";
import { Checkbox, type Choice, Field, Form, Radios } from "../../ui/fields.tsx";
import { Button, Card, Page } from "../../ui/layout.tsx";
import { Loading, Notice, Problem, When } from "../../ui/states.tsx";
import { Policy } from "../connections/check.tsx";
import { OWN_WAREHOUSE } from "../destinations.tsx";
import { newTiming, TimingFields, WRITE_MODES } from "../flows/timing.tsx";
import { Partitioning } from "./partitioning.tsx";
import { type Choices, type Plan, planOf, type SourceChoice } from "./plan.ts";
import { Preview, usePreview } from "./preview.tsx";
import { SourceCard } from "./source-card.tsx";
import { SOURCE_KINDS, type SourceType } from "./sources.ts";

// So that leaving to add a connection loses nothing.
let unfinished: Choices | undefined;

interface FormProps {
  query: Route["query"];
  objects: Named[];
  creatable: string[];
}

function firstChoices({ query, objects, creatable }: FormProps, now: number): Choices {
  const { type = "", destination, path, file } = query;
  const isGiven = Object.hasOwn(SOURCE_KINDS, type);
  if (unfinished && !isGiven)
    return { ...unfinished, destination: destination ?? unfinished.destination };
  const has = (kind: string): boolean => namesOf(objects, "connection", kind).length > 0;
  const usual = has("postgres") && !has("kafka") ? "postgres" : "kafka";
  return {
    sources: [
      { type: isGiven ? (type as SourceType) : usual, typed: path && file ? { path, file } : {} },
    ],
    destination: destination ?? namesOf(objects, "destination")[0] ?? "",
    namespace:
      creatable.find((each) => each.startsWith("NAMESPACE "))?.replace("NAMESPACE ", "") ?? "raw",
    key: "",
    partitions: [],
    timing: newTiming(isGiven ? "2s" : "10s"),
    runsNow: true,
    begunAt: new Date(now).toISOString(),
  };
}

async function rowsIn(table: sql.TableRef): Promise<number> {
  const query = `SELECT sum(record_count) AS n FROM ${sql.tableSql(table)}.data_files`;
  const rows = await select<{ n: number | null }>(query).catch((error) => {
    if (error.code === 404) return [];
    throw error;
  });
  return rows[0]?.n ?? 0;
}

interface SectionProps {
  choices: Choices;
  plan: Plan;
  objects: Named[];
  change: (changes: Partial<Choices>) => void;
}

function Sources({ choices: { sources }, objects, change }: SectionProps) {
  const another: SourceChoice = { type: sources[0]?.type ?? "kafka", typed: {} };
  const add = (
    <Button icon="plus" onClick={() => change({ sources: [...sources, another] })}>
      Add a source
    </Button>
  );
  return (
    <Card title="1. Sources" actions={add}>
      {sources.map((choice, index) => (
        <SourceCard
          choice={choice}
          number={index + 1}
          objects={objects}
          onChange={(changed) => change({ sources: sources.with(index, changed) })}
          onRemove={
            sources.length > 1 ? () => change({ sources: sources.toSpliced(index, 1) }) : undefined
          }
        />
      ))}
      {sources.length > 1 && <p class="note">They go to one table. Columns are matched by name.</p>}
    </Card>
  );
}

function Target({ choices, plan, objects, change }: SectionProps) {
  const named = objects
    .filter((each) => each.kind === "destination")
    .map((each): Choice => [each.name, `${each.name} (${each.namespace})`]);
  return (
    <Card title="2. Destination">
      <div class="fields">
        <Field
          label="Destination"
          choices={[...named, ["", OWN_WAREHOUSE]]}
          value={choices.destination}
          onChange={(destination) => change({ destination })}
        />
        {!choices.destination && (
          <Field
            label="Namespace"
            required
            value={choices.namespace}
            onChange={(namespace) => change({ namespace })}
          />
        )}
        <Field
          label="Table"
          required
          hint="It is created if it does not exist."
          value={plan.table.table_name}
          onChange={(table) => change({ table })}
        />
        <Field
          label="Flow name"
          required
          hint="The table keeps its progress under this name."
          value={plan.name}
          onChange={(name) => change({ name })}
        />
      </div>
    </Card>
  );
}

const FATES_OF_ROWS: Record<string, string> = {
  insert: "They stay, so records that they were made of would be there twice.",
  truncate_insert: "The first run replaces them.",
  upsert: "Those that have a record’s key are replaced.",
};

function WriteMode({ choices, plan, change, columns }: SectionProps & { columns: string[] }) {
  const label = sql.tableLabel(plan.table);
  const isSettled = useSettled(label) === label && plan.table.table_name;
  const rows = useLoad(isSettled && !isRouted(plan.table) ? label : null, () => rowsIn(plan.table));
  const writers = writersOf(plan.table, useStatus().sinks).map((flow) => flow.name);
  return (
    <Card title="3. Write mode">
      <Radios
        label="Write mode"
        choices={WRITE_MODES}
        value={plan.mode}
        onChange={(mode) => change({ mode })}
      />
      {plan.mode === "upsert" && (
        <Field
          label="Key"
          required={!plan.hasChanges}
          suggestions={columns}
          hint={
            plan.hasChanges ? "By default, the source’s own." : "Columns, with commas between them."
          }
          value={choices.key}
          onChange={(key) => change({ key })}
        />
      )}
      {!!rows.data && (
        <Notice>
          {label} has {plural(rows.data, "row")}
          {writers.length > 0 && `, and is written by ${writers.join(" and ")}`}.{" "}
          {FATES_OF_ROWS[plan.mode]}
        </Notice>
      )}
    </Card>
  );
}

function FlowForm(props: FormProps) {
  const { objects } = props;
  const { sinks, administrator, now } = useStatus();
  const [choices, setChoices] = useState(() => firstChoices(props, now));
  const [flows] = useState(sinks.map((flow) => flow.name));
  const [rowsAtRisk, setRowsAtRisk] = useState(0);
  const creating = useAction();
  const plan = planOf(choices, objects, flows, administrator);
  const preview = usePreview(plan.previewDraft);
  const columns = preview.data?.columns ?? [];
  const change = (changes: Partial<Choices>): void =>
    setChoices((old) => {
      unfinished = { ...old, ...changes };
      return unfinished;
    });
  const section = { choices, plan, objects, change };

  const show = async (): Promise<void> => {
    unfinished = undefined;
    await refresh();
    go(flowLink(plan.name));
  };
  const create = async (): Promise<void> => {
    if (plan.sources.some((source) => !source.isComplete))
      throw new Error("A source is not complete. Fill it in, or remove it.");
    const distinct = new Set(
      plan.sources.map(({ type, values }) => JSON.stringify([type, values])),
    );
    if (distinct.size < plan.sources.length)
      throw new Error("Two sources are the same, so each row would come twice. Remove one.");
    const rows = plan.mode === "truncate_insert" ? await rowsIn(plan.table) : 0;
    if (rows > 0) return setRowsAtRisk(rows);
    await sql.apply(plan.steps);
    await show();
  };

  return (
    <>
      <Form onSubmit={() => creating.start(create)}>
        <div class="split">
          <div class="stack">
            <Sources {...section} />
            {plan.previewDraft && <Preview preview={preview} />}
            <Target {...section} />
            <WriteMode {...section} columns={columns.map((column) => column.name)} />
            <Partitioning
              partitions={choices.partitions}
              columns={columns}
              onChange={(partitions) => change({ partitions })}
            />
            <Card title="5. When">
              <TimingFields
                timing={choices.timing}
                replaces={plan.mode === "truncate_insert"}
                onChange={(timing) => change({ timing })}
              />
              {choices.timing.isScheduled && (
                <Checkbox checked={choices.runsNow} onChange={(runsNow) => change({ runsNow })}>
                  Also run it now
                </Checkbox>
              )}
            </Card>
          </div>
          <div class="stack aside">
            <Card title="SQL">
              <Code isSql label="SQL" text={sql.shownScriptOf(plan.steps)} />
              <Problem error={creating.error} />
              <Button submits look="primary" isBusy={creating.isBusy}>
                Create flow
              </Button>
            </Card>
            {administrator && (
              <Policy
                subject={`SINK ${sql.name(plan.name)}`}
                draft={sql.scriptOf(plan.steps.filter((step) => step.undo))}
              />
            )}
          </div>
        </div>
      </Form>
      {rowsAtRisk > 0 && (
        <SqlDialog
          destroys
          title="Replace the table’s rows?"
          verb="Create and replace"
          steps={plan.steps}
          onClose={() => setRowsAtRisk(0)}
          onDone={show}
        >
          <p>
            Each run of this flow replaces all the rows of{" "}
            <strong>{sql.tableLabel(plan.table)}</strong>, which now has {plural(rowsAtRisk, "row")}
            .
          </p>
        </SqlDialog>
      )}
    </>
  );
}

export function NewFlow({ query }: Route) {
  const objects = useObjects();
  const creatable = useCreatable();
  return (
    <Page title="New flow" back={["Flows", link("")]}>
      <When loaded={objects}>
        {(found) =>
          creatable ? <FlowForm query={query} objects={found} creatable={creatable} /> : <Loading />
        }
      </When>
    </Page>
  );
}
