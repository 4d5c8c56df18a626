// The first visit: three ways to a running flow.
import { go, link } from "../lib/router.ts";
import { DropZone } from "../ui/drop-zone.tsx";
import { Icon } from "../ui/icon.tsx";
import { Page } from "../ui/layout.tsx";

export function Welcome() {
  return (
    <div class="welcome">
      <Page
        title="Welcome to Frazil"
        note="Stream anything into Apache Iceberg tables, exactly once. Pick a way to start."
      >
        <div class="tiles">
          <DropZone
            onUploaded={(path, file) => go(link("new-flow", { type: "upload", path, file }))}
          />
          <a class="tile" href={link("new-connection", { kind: "rest" })}>
            <Icon name="plug" />
            <strong>Connect a catalog</strong>
            <span>Polaris, Lakekeeper, Unity or any REST catalog; Glue; or S3 Tables.</span>
          </a>
          <a class="tile" href={link("new-flow", { type: "demo" })}>
            <Icon name="play" />
            <strong>Start a demo stream</strong>
            <span>Made-up web clicks, to watch a table grow and keep itself tidy.</span>
          </a>
        </div>
        <p class="note">
          Or <a href={link("new-flow")}>set up a flow</a> from Kafka, Postgres, Kinesis or a
          webhook. Every form shows the SQL that it runs, so you can keep it in git.
        </p>
      </Page>
    </div>
  );
}
