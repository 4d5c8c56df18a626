// The steps of CHECK, and the policy that AWS needs for them to pass.
import { select } from "../../lib/api.ts";
import { sentence } from "../../lib/format.ts";
import { useLoad, useSettled } from "../../lib/hooks.ts";
import { Code } from "../../ui/code.tsx";
import { Icon, type IconName } from "../../ui/icon.tsx";
import { Card } from "../../ui/layout.tsx";

export interface CheckStep {
  kind: string;
  name: string;
  step: string;
  outcome: "ok" | "warning" | "failed" | "skipped";
  note: string | null;
  cause: string | null;
  fix: string | null;
  property: string | null;
}

/** Of a catalog, the connection's steps come again in those of what uses it. */
export async function check(subject: string, draft?: string): Promise<CheckStep[]> {
  const steps = await select<CheckStep>(`CHECK ${subject}`, draft);
  const tried = steps.filter((each) => each.outcome !== "skipped");
  const isSame = (a: CheckStep, b: CheckStep): boolean =>
    a.step === b.step && a.outcome === b.outcome && a.note === b.note;
  return tried.filter((each, index) => tried.findIndex((o) => isSame(o, each)) === index);
}

const ICONS: Record<string, IconName> = { ok: "check", warning: "alert", failed: "close" };

export function Checklist({ steps }: { steps: CheckStep[] }) {
  const failure = steps.find((each) => each.outcome === "failed");
  return (
    <div role="status">
      <p class={failure ? "verdict failed" : "verdict ok"}>
        {failure ? `The step “${failure.step}” has failed.` : "It works."}
      </p>
      <ol class="checklist">
        {steps.map(({ step, outcome, note, cause, fix }) => (
          <li class={outcome}>
            <Icon name={ICONS[outcome] ?? "alert"} />
            <strong>
              {step}
              <span class="unseen">: {outcome}</span>
            </strong>
            <div>
              {cause ? <p>{sentence(cause)}</p> : <span class="note">{note}</span>}
              {fix && (
                <p>
                  <strong>Fix:</strong>{" "}
                  {fix.replace("CREDENTIAL = 'ID:SECRET'", "the user name and the password")}
                </p>
              )}
            </div>
          </li>
        ))}
      </ol>
    </div>
  );
}

/** Nothing, unless the subject needs something of AWS. It contacts nobody. */
export function Policy({ subject, draft }: { subject: string; draft: string }) {
  const key = useSettled(`${subject}\n${draft}`);
  const rows = useLoad(key, () =>
    select<{ policy: string | null; notes: string | null }>(
      `SHOW IAM POLICY FOR ${subject}`,
      draft,
    ),
  );
  const { policy, notes } = rows.data?.[0] ?? {};
  if (!policy) return null;
  return (
    <Card title="IAM policy">
      <p class="note">The least that the role needs. {notes && sentence(notes)}</p>
      <Code label="Policy" text={policy} />
    </Card>
  );
}
