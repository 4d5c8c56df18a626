// All the flows, live.
import { useState } from "preact/hooks";
import { compact, count, explain, relative, sentence } from "../../lib/format.ts";
import { type Flow, rateOf, samplesOf, useStatus } from "../../lib/live.ts";
import { useMayCreate } from "../../lib/rights.ts";
import { flowLink, link, type Route } from "../../lib/router.ts";
import { tableLabel } from "../../lib/sql.ts";
import { Chart } from "../../ui/chart.tsx";
import { Search } from "../../ui/fields.tsx";
import { Button, Card, Page, Stats, Tabs } from "../../ui/layout.tsx";
import { List, type ListColumn } from "../../ui/list.tsx";
import { Empty } from "../../ui/states.tsx";
import { Welcome } from "../welcome.tsx";
import { Diagram } from "./diagram.tsx";
import { lagText, perSecond, rateText, Sparkline, StatusBadge, TargetLink } from "./parts.tsx";

const sum = (flows: Flow[], of: (flow: Flow) => number | null): number =>
  flows.reduce((total, flow) => total + (of(flow) ?? 0), 0);

function columnsAt(now: number): ListColumn<Flow>[] {
  const nameOf = (flow: Flow) => (
    <>
      <a href={flowLink(flow.name)}>{flow.name}</a>
      {flow.error && <small class="fault">{sentence(explain(flow.error).cause)}</small>}
    </>
  );
  return [
    { title: "Flow", look: "name", cell: nameOf, sort: (flow) => flow.name },
    { title: "Status", cell: (flow) => <StatusBadge {...flow} />, sort: (flow) => flow.status },
    { title: "Table", cell: (flow) => <TargetLink flow={flow} />, sort: tableLabel },
    {
      title: "Rate",
      look: "number",
      cell: (flow) => [rateText(flow), <Sparkline flow={flow} />],
      sort: rateOf,
    },
    { title: "Lag", look: "number", cell: lagText, sort: (flow) => samplesOf(flow).at(-1)?.lag },
    {
      title: "Rows written",
      look: "number",
      cell: (flow) => count(flow.rows_written),
      sort: (flow) => flow.rows_written,
    },
    {
      title: "Last commit",
      look: "number",
      cell: (flow) => relative(flow.last_commit_at, now),
      sort: (flow) => flow.last_commit_at,
    },
  ];
}

function Throughput({ flows }: { flows: Flow[] }) {
  const rates = new Map<number, number>();
  for (const { time, rate } of flows.flatMap(samplesOf)) {
    if (rate !== null) rates.set(time, (rates.get(time) ?? 0) + rate);
  }
  const x = [...rates.keys()].sort((a, b) => a - b);
  const series = [{ label: "Records read", values: x.map((time) => rates.get(time) ?? null) }];
  return (
    <Chart label="Records read each second" x={x} series={series} format={perSecond} height={110} />
  );
}

export function Flows({ query }: Route) {
  const { sinks, now, administrator } = useStatus();
  const mayCreate = useMayCreate();
  const [search, setSearch] = useState("");
  if (sinks.length === 0 && administrator) return <Welcome />;
  const tab = query.tab ?? "List";
  const found = sinks
    .filter((flow) =>
      `${flow.name} ${tableLabel(flow)} ${flow.status}`
        .toLowerCase()
        .includes(search.toLowerCase()),
    )
    .sort((a, b) => Number(!a.error) - Number(!b.error));
  const actions = (
    <>
      <Search label="Find a flow" value={search} onChange={setSearch} />
      {mayCreate && (
        <Button look="primary" icon="plus" href={link("new-flow")}>
          New flow
        </Button>
      )}
    </>
  );
  return (
    <Page title="Flows" actions={actions}>
      <Stats
        items={[
          ["Flows", count(sinks.length)],
          ["Failing", count(sinks.filter((flow) => flow.error).length)],
          ["Records a second", compact(sum(sinks, rateOf))],
          ["Rows since the server started", compact(sum(sinks, (flow) => flow.rows_written))],
          ["Dead letters since then", count(sum(sinks, (flow) => flow.dead_letters))],
        ]}
      />
      {sinks.length > 0 && (
        <Card>
          <Throughput flows={sinks} />
        </Card>
      )}
      <Tabs tabs={["List", "Diagram"]} current={tab} hrefOf={(to) => link("", { tab: to })} />
      <Card flush>
        {found.length === 0 ? (
          <Empty
            icon="flow"
            title={search ? "No flow matches" : "No flows that your role may see"}
          />
        ) : tab === "Diagram" ? (
          <Diagram flows={found} />
        ) : (
          <List label="Flows" rows={found} columns={columnsAt(now)} keyOf={(flow) => flow.id} />
        )}
      </Card>
    </Page>
  );
}
