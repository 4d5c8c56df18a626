import { useEffect, useRef, useState } from "preact/hooks";
import { cancel, type Result, randomId, run } from "../../lib/api.ts";
import { duration } from "../../lib/format.ts";
import { useAction, useLoad } from "../../lib/hooks.ts";
import { refresh } from "../../lib/live.ts";
import type { Route } from "../../lib/router.ts";
import { Code } from "../../ui/code.tsx";
import { Dialog } from "../../ui/dialog.tsx";
import { Button, Card, Page } from "../../ui/layout.tsx";
import { Empty, Problem, When } from "../../ui/states.tsx";
import type { Editor } from "./editor.ts";
import { ResultCard } from "./result.tsx";

const MAX_ROWS = 50_000;
const DESTROYS =
  /^(drop|delete|truncate|update|merge|create\s+or\s+replace|alter\s+table\b.*\b(drop|replace|alter\s+column)|(create|alter)\s+sink\b.*\bwrite\s+mode\W+(truncate_insert|replace)|with\b.*\b(delete|update|merge)|call\b.*\b(expire|remove|rollback|set_current)\w*)\b/is;

// Only in memory, since it may hold a secret.
let lastText = "";

/** The statements that may take rows or objects away. */
function destroyersIn(script: string): string[] {
  const tokens =
    script.match(/--.*|\/\*[\s\S]*?\*\/|'[^']*'|"[^"]*"|\$\$[\s\S]*?\$\$|[\s\S]/g) ?? [];
  const bare = tokens.map((token) =>
    /^(--|\/\*)/.test(token) ? " " : token === ";" ? "\0" : token,
  );
  return bare
    .join("")
    .split("\0")
    .map((statement) => statement.trim())
    .filter((statement) => DESTROYS.test(statement));
}

export function SqlPage({ query }: Route) {
  const holder = useRef<HTMLDivElement>(null);
  const editor = useRef<Editor | null>(null);
  const library = useLoad("editor", () => import("./editor.ts"));
  const [outcome, setOutcome] = useState<{ id: string; results?: Result[]; seconds?: number }>();
  const [doubted, setDoubted] = useState("");
  const action = useAction();

  const execute = (script: string): Promise<void> =>
    action.start(async () => {
      const id = randomId();
      const start = performance.now();
      setOutcome({ id });
      const results = await run(script, { id, max_rows: MAX_ROWS });
      setOutcome({ id, results, seconds: (performance.now() - start) / 1000 });
      refresh();
    });
  const submit = useRef(() => {});
  submit.current = () => {
    const script = editor.current?.chosenText() ?? "";
    if (destroyersIn(script).length > 0) setDoubted(script);
    else if (script.trim()) execute(script);
  };

  useEffect(() => {
    if (!library.data || !holder.current) return;
    const onChange = (text: string): void => {
      lastText = text;
    };
    editor.current = library.data.openEditor(holder.current, query.text ?? lastText, {
      onRun: () => submit.current(),
      onChange,
    });
    return editor.current.destroy;
  }, [library.data, query.text]);

  return (
    <Page title="SQL" note="Any statement, with DuckDB’s dialect for queries.">
      <Card flush>
        <When loaded={library}>{() => <div class="editor" ref={holder} />}</When>
        <div class="editor-foot">
          <Button
            look="primary"
            icon="play"
            isBusy={action.isBusy}
            onClick={() => submit.current()}
          >
            Run
          </Button>
          {action.isBusy && outcome && <Button onClick={() => cancel(outcome.id)}>Stop</Button>}
          <span class="note" role="status">
            {outcome?.results
              ? `Took ${duration(outcome.seconds)}`
              : "Ctrl+Enter runs the selection, or all"}
          </span>
        </div>
      </Card>
      <Problem error={action.error} />
      {outcome?.results?.map((result) => (
        <ResultCard result={result} />
      ))}
      {!outcome && (
        <Empty icon="code" title="Results appear here">
          Ctrl+Space completes tables and columns.
        </Empty>
      )}
      {doubted && (
        <Dialog
          destroys
          title="Run statements that remove or change data?"
          verb="Run"
          onClose={() => setDoubted("")}
          onSubmit={async () => void execute(doubted)}
        >
          <Code isSql label="Statements" text={destroyersIn(doubted).join(";\n")} />
        </Dialog>
      )}
    </Page>
  );
}
