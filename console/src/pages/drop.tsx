// Deleting a connection or a destination, with all that depends on it.
import { type Dependency, type Named, ownSecretsOf, usersOf } from "../lib/objects.ts";
import * as sql from "../lib/sql.ts";
import { SqlDialog } from "../ui/dialog.tsx";

interface Thing {
  kind: string;
  name: string;
}

const labelOf = ({ kind, name }: Thing): string => `${kind === "sink" ? "flow" : kind} ${name}`;

/** The object, and what uses it at any remove. */
function withDependents(object: Thing, uses: Dependency[]): Thing[] {
  const found = new Map([[labelOf(object), object]]);
  for (const { kind, name } of found.values()) {
    for (const user of usersOf(uses, kind, name)) found.set(labelOf(user), user);
  }
  return [...found.values()];
}

interface Props {
  object: Named;
  uses: Dependency[];
  onClose: () => void;
  onDone: () => void;
}

export function DropDialog({ object, uses, onClose, onDone }: Props) {
  const going = withDependents(object, uses);
  const secrets = ownSecretsOf(uses, object).map((name): Thing => ({ kind: "secret", name }));
  const steps = [object, ...secrets].map(({ kind, name }, index) => ({
    sql: `DROP ${kind.toUpperCase()} ${sql.name(name)}${index === 0 && going.length > 1 ? " CASCADE" : ""}`,
  }));
  return (
    <SqlDialog
      destroys
      title={`Delete ${labelOf(object)}?`}
      verb="Delete"
      steps={steps}
      onClose={onClose}
      onDone={onDone}
    >
      <p>These will go. Tables and their rows stay.</p>
      <ul>
        {[...going, ...secrets].map((thing) => (
          <li key={labelOf(thing)}>The {labelOf(thing)}</li>
        ))}
      </ul>
    </SqlDialog>
  );
}
