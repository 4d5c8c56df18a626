// Real records, as the rows that they would be.
import { type Result, runOne } from "../../lib/api.ts";
import { sentence } from "../../lib/format.ts";
import { type Loaded, useLoad, useSettled } from "../../lib/hooks.ts";
import { Grid } from "../../ui/grid.tsx";
import { Button, Card } from "../../ui/layout.tsx";
import { Notice, When } from "../../ui/states.tsx";
import { PREVIEW_SINK } from "./plan.ts";

const SHOWN_ROWS = 20;

export function usePreview(draft: string | undefined): Loaded<Result> {
  const settled = useSettled(draft, 700);
  return useLoad(settled === draft ? (draft ?? null) : null, () =>
    runOne(`PREVIEW SINK ${PREVIEW_SINK}`, { draft, max_rows: SHOWN_ROWS }),
  );
}

export function Preview({ preview }: { preview: Loaded<Result> }) {
  return (
    <Card flush title="Preview" actions={<Button onClick={preview.reload}>Refresh</Button>}>
      <When loaded={preview}>
        {(result) => (
          <>
            {result.warnings.map((warning) => (
              <Notice key={warning}>{sentence(warning)}</Notice>
            ))}
            {!!result.rows?.length && <Grid label="Records" result={result} />}
          </>
        )}
      </When>
    </Card>
  );
}
