// One of a new flow's sources.
import { useStatus } from "../../lib/live.ts";
import { type Named, namesOf } from "../../lib/objects.ts";
import { link } from "../../lib/router.ts";
import { DropZone } from "../../ui/drop-zone.tsx";
import { type Choice, Fields, Radios, visibleOf } from "../../ui/fields.tsx";
import { Button } from "../../ui/layout.tsx";
import { type SourceChoice, sourceOf } from "./plan.ts";
import { kindOf, type NeedyField, SOURCE_KINDS, type SourceType } from "./sources.ts";

interface Props {
  choice: SourceChoice;
  number: number;
  objects: Named[];
  onChange: (choice: SourceChoice) => void;
  onRemove?: () => void;
}

export function SourceCard({ choice, number, objects, onChange, onRemove }: Props) {
  const { administrator } = useStatus();
  const { type, typed } = choice;
  const { values } = sourceOf(choice, objects);
  const specs = kindOf(type).fields(objects);
  const types = (Object.keys(SOURCE_KINDS) as SourceType[])
    .filter((each) => administrator || kindOf(each).isForAnyRole)
    .filter((each) => each !== "existing" || namesOf(objects, "source").length > 0)
    .map((each): Choice => [each, kindOf(each).label]);
  const missing = (visibleOf(specs, values) as NeedyField[]).find(
    (spec) => spec.needs && !values[spec.key],
  );
  return (
    <fieldset class="source" aria-label={`Source ${number}`}>
      <div class="source-head">
        <Radios
          label="Kind"
          choices={types}
          value={type}
          onChange={(to) => onChange({ type: to as SourceType, typed: {} })}
        />
        {onRemove && (
          <Button look="quiet" icon="close" label={`Remove source ${number}`} onClick={onRemove} />
        )}
      </div>
      {type === "upload" && !values.path && (
        <DropZone
          onUploaded={(path, file) => onChange({ type, typed: { ...typed, path, file } })}
        />
      )}
      {values.file && (
        <p>
          Uploaded <strong>{values.file}</strong>
        </p>
      )}
      <Fields
        specs={specs}
        values={values}
        onChange={(key, value) => onChange({ type, typed: { ...typed, [key]: value } })}
      />
      {missing && (
        <p class="note">
          This needs a connection.{" "}
          {administrator ? (
            <a href={link("new-connection", { kind: missing.needs, next: "new-flow" })}>Add one</a>
          ) : (
            "Ask an administrator for one."
          )}
        </p>
      )}
    </fieldset>
  );
}
