import { useState } from "preact/hooks";
import { plural } from "../../lib/format.ts";
import { useLoad } from "../../lib/hooks.ts";
import { useStatus } from "../../lib/live.ts";
import {
  type Dependency,
  type Named,
  useDependencies,
  usedBy,
  useObjects,
  usersOf,
} from "../../lib/objects.ts";
import { link, sqlLink } from "../../lib/router.ts";
import * as sql from "../../lib/sql.ts";
import { Code } from "../../ui/code.tsx";
import { SqlDialog } from "../../ui/dialog.tsx";
import { choicesOf, Field } from "../../ui/fields.tsx";
import { Button, Card, Page } from "../../ui/layout.tsx";
import { Empty, When } from "../../ui/states.tsx";
import { toast } from "../../ui/toast.tsx";
import { DropDialog } from "../drop.tsx";
import { Checklist, check } from "./check.tsx";

const TYPES: Record<string, string> = {
  "iceberg-catalog": "Iceberg catalog",
  "confluent-schema-registry": "Schema registry",
  kafka: "Kafka",
  postgres: "Postgres",
  iglu: "Iglu",
  aws: "AWS",
  gcp: "Google Cloud",
};

function SecretDialog({ secrets, onClose }: { secrets: string[]; onClose: () => void }) {
  const [secret, setSecret] = useState(secrets[0] ?? "");
  const [value, setValue] = useState("");
  const start = `ALTER SECRET ${sql.name(secret)} AS`;
  return (
    <SqlDialog
      title="Change a secret"
      verb="Change"
      steps={[{ sql: `${start} ${sql.text(value)}`, shown: `${start} '***'` }]}
      onClose={onClose}
      onDone={() => toast("The flows that use it start again with the new value")}
    >
      <Field label="Secret" choices={choicesOf(secrets)} value={secret} onChange={setSecret} />
      <Field
        label="New value"
        hint={
          secret.endsWith("_credential") ? "The user name, a colon, and the password." : undefined
        }
        required
        type="password"
        value={value}
        onChange={setValue}
      />
    </SqlDialog>
  );
}

interface Props {
  connection: Named;
  uses: Dependency[];
  onChange: () => void;
}

function Connection({ connection, uses, onChange }: Props) {
  const { administrator } = useStatus();
  const [dialog, setDialog] = useState("");
  const [tests, setTests] = useState(0);
  const subject = `CONNECTION ${sql.name(connection.name)}`;
  const steps = useLoad(tests ? `${subject} ${tests}` : null, () => check(subject));
  const secrets = usedBy(uses, "connection", connection.name)
    .filter((each) => each.uses_kind === "secret")
    .map((each) => each.uses_name);
  const users = usersOf(uses, "connection", connection.name).length;
  const close = (): void => setDialog("");
  const actions = administrator && (
    <>
      <Button onClick={() => setTests(tests + 1)}>Test</Button>
      {secrets.length > 0 && <Button onClick={() => setDialog("secret")}>Change secret</Button>}
      <Button
        href={sqlLink(
          `ALTER ${subject} SET (OPTION = 'value');\n\n/* It is now:\n${connection.create_sql.replaceAll("*/", "* /").replaceAll("/*", "/ *")}\n*/`,
        )}
      >
        Edit
      </Button>
      <Button onClick={() => setDialog("drop")}>Delete</Button>
    </>
  );
  return (
    <Card title={connection.name} actions={actions}>
      <p class="note">
        {TYPES[connection.type ?? ""]} · {users ? `used by ${plural(users, "object")}` : "not used"}
      </p>
      <Code isSql label={`SQL of ${connection.name}`} text={connection.create_sql} />
      {tests > 0 && <When loaded={steps}>{(found) => <Checklist steps={found} />}</When>}
      {dialog === "secret" && <SecretDialog secrets={secrets} onClose={close} />}
      {dialog === "drop" && (
        <DropDialog object={connection} uses={uses} onClose={close} onDone={onChange} />
      )}
    </Card>
  );
}

export function Connections() {
  const { administrator } = useStatus();
  const objects = useObjects();
  const uses = useDependencies();
  const reload = (): void => {
    objects.reload();
    uses.reload();
  };
  const add = administrator && (
    <Button look="primary" icon="plus" href={link("new-connection")}>
      New connection
    </Button>
  );
  return (
    <Page title="Connections" note="Catalogs, brokers, databases and registries." actions={add}>
      <When loaded={objects}>
        {(all) => {
          const connections = all.filter((each) => each.kind === "connection");
          if (connections.length === 0) {
            return (
              <Card>
                <Empty icon="plug" title="No connections">
                  Without one, flows read files and webhooks, and write to this server’s warehouse.
                </Empty>
              </Card>
            );
          }
          return connections.map((each) => (
            <Connection
              key={each.name}
              connection={each}
              uses={uses.data ?? []}
              onChange={reload}
            />
          ));
        }}
      </When>
    </Page>
  );
}
