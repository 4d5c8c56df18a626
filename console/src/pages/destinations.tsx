import { useState } from "preact/hooks";
import { useStatus } from "../lib/live.ts";
import { type Named, namesOf, useDependencies, useObjects, usersOf } from "../lib/objects.ts";
import { useMay, useMayCreate } from "../lib/rights.ts";
import { link } from "../lib/router.ts";
import { SqlDialog } from "../ui/dialog.tsx";
import { choicesOf, Field } from "../ui/fields.tsx";
import { Button, Card, Page } from "../ui/layout.tsx";
import { List, type ListColumn } from "../ui/list.tsx";
import { Empty, When } from "../ui/states.tsx";
import { createDestination } from "./connections/kinds.ts";
import { DropDialog } from "./drop.tsx";

export const OWN_WAREHOUSE = "This server’s warehouse";

function NewDestination(props: { catalogs: string[]; onClose: () => void; onDone: () => void }) {
  const [name, setName] = useState("");
  const [connection, setConnection] = useState(props.catalogs[0] ?? "");
  const [namespace, setNamespace] = useState("");
  return (
    <SqlDialog
      title="New destination"
      verb="Save"
      steps={[createDestination(name || "name", connection, namespace)]}
      onClose={props.onClose}
      onDone={props.onDone}
    >
      <Field label="Name" required value={name} onChange={setName} />
      <Field
        label="Catalog"
        choices={[...choicesOf(props.catalogs), ["", OWN_WAREHOUSE]]}
        value={connection}
        onChange={setConnection}
      />
      <Field label="Namespace" required value={namespace} onChange={setNamespace} />
    </SqlDialog>
  );
}

export function Destinations() {
  const { administrator, role } = useStatus();
  const objects = useObjects();
  const uses = useDependencies().data ?? [];
  const mayAdd = useMay("NAMESPACE public")("CREATE");
  const mayCreateFlows = useMayCreate();
  const [dialog, setDialog] = useState<"new" | Named>();
  const ending = { onClose: () => setDialog(undefined), onDone: objects.reload };
  const columns: ListColumn<Named>[] = [
    { title: "Name", look: "name", cell: (row) => row.name },
    { title: "Catalog", cell: (row) => row.connection ?? OWN_WAREHOUSE },
    { title: "Namespace", cell: (row) => row.namespace },
    {
      title: "Flows",
      look: "number",
      cell: (row) => usersOf(uses, "destination", row.name).length,
    },
    {
      title: "Actions",
      look: "buttons",
      cell: (row) => (
        <>
          {mayCreateFlows && (
            <Button href={link("new-flow", { destination: row.name })}>New flow</Button>
          )}
          {(administrator || row.owner === role) && (
            <Button onClick={() => setDialog(row)}>Delete</Button>
          )}
        </>
      ),
    },
  ];
  const add = mayAdd && (
    <Button look="primary" icon="plus" disabled={!objects.data} onClick={() => setDialog("new")}>
      New destination
    </Button>
  );
  return (
    <Page title="Destinations" note="A catalog and a namespace, for flows to share." actions={add}>
      <Card flush>
        <When loaded={objects}>
          {(all) => {
            const rows = all.filter((each) => each.kind === "destination");
            return rows.length > 0 ? (
              <List label="Destinations" rows={rows} columns={columns} />
            ) : (
              <Empty icon="box" title="No destinations">
                Each catalog that you connect comes with one.
              </Empty>
            );
          }}
        </When>
      </Card>
      {dialog === "new" ? (
        <NewDestination
          catalogs={namesOf(objects.data ?? [], "connection", "iceberg-catalog")}
          {...ending}
        />
      ) : (
        dialog && <DropDialog object={dialog} uses={uses} {...ending} />
      )}
    </Page>
  );
}
