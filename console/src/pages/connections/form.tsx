// A new connection: its fields, its SQL, and a test of it before it is saved.
import { useState } from "preact/hooks";
import { sentence } from "../../lib/format.ts";
import { useAction } from "../../lib/hooks.ts";
import { useStatus } from "../../lib/live.ts";
import { namesOf, useObjects } from "../../lib/objects.ts";
import { go, link, type Route } from "../../lib/router.ts";
import * as sql from "../../lib/sql.ts";
import { Code } from "../../ui/code.tsx";
import {
  type FieldSpec,
  Fields,
  Form,
  type Values,
  valuesOf,
  visibleOf,
} from "../../ui/fields.tsx";
import { Button, Card, Page, Tabs } from "../../ui/layout.tsx";
import { Empty, Problem, When } from "../../ui/states.tsx";
import { toast } from "../../ui/toast.tsx";
import { Checklist, type CheckStep, check, Policy } from "./check.tsx";
import { KINDS, type Kind, Plan } from "./kinds.ts";

function faultsOf(steps: CheckStep[], specs: FieldSpec[]): Values {
  const { property, cause } = steps.find((step) => step.outcome === "failed") ?? {};
  const field = specs.find((spec) =>
    spec.blamedAs?.some((end) => property === end || property?.endsWith(`.${end}`)),
  );
  return field ? { [field.key]: sentence(cause?.replace(/ \(.*\)$/s, "") ?? "") } : {};
}

function ConnectionForm({ kind, taken, next }: { kind: Kind; taken: string[]; next: string }) {
  const [typed, setTyped] = useState<Values>({});
  const [tried, setTried] = useState<{ draft: string; steps: CheckStep[] }>();
  const testing = useAction();
  const saving = useAction();

  const initial = sql.unusedName(kind.name, taken);
  const name: FieldSpec = { key: "name", label: "Name", required: true, initial, pattern: "[^.]+" };
  const sections = Object.entries(kind.sections).map(
    ([title, own], index) => [title, index === 0 ? [...own, name] : own] as const,
  );
  const specs = sections.flatMap(([, own]) => own);
  const values = valuesOf(specs, typed);
  const plan = new Plan(values);
  kind.plan(plan, values);
  const draft = sql.scriptOf(plan.steps);
  const subject = `${kind.isCatalog ? "DESTINATION" : "CONNECTION"} ${sql.name(plan.name)}`;
  const faults = tried?.draft === draft ? faultsOf(tried.steps, visibleOf(specs, values)) : {};

  const test = async (): Promise<void> => {
    setTried(undefined);
    if (document.querySelector("form")?.reportValidity()) {
      setTried({ draft, steps: await check(subject, draft) });
    }
  };
  const save = async (): Promise<void> => {
    await sql.apply(plan.steps);
    toast(`Saved the connection ${plan.name}`);
    go(next ? link(next, { destination: kind.isCatalog ? plan.name : null }) : link("connections"));
  };

  return (
    <Form onSubmit={() => saving.start(save)}>
      <div class="split">
        <div class="stack">
          {sections.map(([title, own]) => (
            <Card key={title} title={title}>
              <Fields
                specs={own}
                values={values}
                faults={faults}
                onChange={(key, value) => setTyped((old) => ({ ...old, [key]: value }))}
              />
            </Card>
          ))}
          <Problem error={saving.error} />
          <div class="actions">
            <Button submits look="primary" isBusy={saving.isBusy}>
              {next ? "Save and continue" : "Save"}
            </Button>
            <Button isBusy={testing.isBusy} onClick={() => testing.start(test)}>
              Test
            </Button>
          </div>
        </div>
        <div class="stack aside">
          {(tried || testing.error) && (
            <Card title="Test">
              <Problem error={testing.error} />
              {tried && <Checklist steps={tried.steps} />}
            </Card>
          )}
          <Card title="SQL">
            <Code isSql label="SQL" text={sql.shownScriptOf(plan.steps)} />
          </Card>
          {kind.hasPolicy && <Policy subject={subject} draft={draft} />}
        </div>
      </div>
    </Form>
  );
}

export function NewConnection({ query }: Route) {
  const { administrator, sinks } = useStatus();
  const objects = useObjects();
  const all = Object.entries(KINDS);
  const kind = all.find(([key]) => key === query.kind)?.[1] ?? (KINDS.rest as Kind);
  const hrefOf = (label: string): string =>
    link("new-connection", { ...query, kind: all.find(([, k]) => k.label === label)?.[0] });
  // Whoever has no flow yet has come here to make one.
  const next = query.next || sinks.length === 0 ? "new-flow" : "";
  return (
    <Page title="New connection" back={["Connections", link("connections")]}>
      <Tabs tabs={all.map(([, each]) => each.label)} current={kind.label} hrefOf={hrefOf} />
      {administrator ? (
        <When loaded={objects}>
          {(found) => (
            <ConnectionForm
              kind={kind}
              next={next}
              taken={[...namesOf(found, "connection"), ...namesOf(found, "destination")]}
            />
          )}
        </When>
      ) : (
        <Empty icon="plug" title="Only an administrator can add a connection" />
      )}
    </Page>
  );
}
