// Lays sources, flows, views and tables out in columns, with what is read to the left.
import { type Flow, isRouted } from "../../lib/live.ts";
import type { Dependency } from "../../lib/objects.ts";
import { flowLink, tableLink } from "../../lib/router.ts";
import { type TableRef, tableLabel } from "../../lib/sql.ts";

export interface GraphNode {
  kind: "source" | "flow" | "view" | "table";
  label: string;
  href?: string;
  flow?: Flow;
  inputs: Set<GraphNode>;
  column: number;
  row: number;
}

// Dependencies name a table in lower case, and without its catalog.
const tableKey = (table: TableRef): string =>
  `table ${table.namespace}.${table.table_name}`.toLowerCase();

function connect(flows: Flow[], uses: Dependency[]): GraphNode[] {
  const nodes = new Map<string, GraphNode>();
  const nodeAt = (
    key: string,
    look: Pick<GraphNode, "kind" | "label" | "href" | "flow">,
  ): GraphNode => {
    const node = nodes.get(key) ?? { ...look, inputs: new Set(), column: -1, row: -1 };
    nodes.set(key, node);
    return node;
  };
  const writers = new Map<string, GraphNode>();
  for (const flow of flows) {
    const look = { label: flow.name, href: flowLink(flow.name), flow };
    const isView = flow.kind === "view";
    const node = nodeAt(isView ? tableKey(flow) : `flow ${flow.name}`, {
      ...look,
      kind: isView ? "view" : "flow",
    });
    writers.set(`${flow.kind} ${flow.name}`, node);
    if (flow.kind === "landing") {
      const source = flow.name.replace(/_landing$/, "");
      node.inputs.add(nodeAt(`source ${source}`, { kind: "source", label: source }));
    }
    if (isView) continue;
    const label = tableLabel(flow);
    const isNamesake = (nodes.get(tableKey(flow))?.label ?? label) !== label;
    const href = isRouted(flow) ? undefined : tableLink(flow);
    nodeAt(isNamesake ? label : tableKey(flow), { kind: "table", label, href }).inputs.add(node);
  }
  for (const { kind, name, uses_kind, uses_name } of uses) {
    const reader = writers.get(`${kind} ${name}`);
    if (!reader || !(uses_kind === "table" || (uses_kind === "source" && kind === "sink")))
      continue;
    reader.inputs.add(nodeAt(`${uses_kind} ${uses_name}`, { kind: uses_kind, label: uses_name }));
  }
  return [...nodes.values()];
}

export function graphOf(flows: Flow[], uses: Dependency[]): GraphNode[] {
  const nodes = connect(flows, uses);
  const freeRows: number[] = [];
  // A node goes beside its first input, or as near below that as there is room.
  const place = (node: GraphNode): void => {
    if (node.column >= 0) return;
    node.column = 0; // So that a cycle ends here.
    const inputs = [...node.inputs];
    inputs.forEach(place);
    node.column = Math.max(-1, ...inputs.map((input) => input.column)) + 1;
    const wanted =
      inputs.length > 0
        ? Math.min(...inputs.map((input) => input.row))
        : Math.max(0, ...freeRows.filter(Boolean));
    node.row = Math.max(wanted, freeRows[node.column] ?? 0);
    freeRows[node.column] = node.row + 1;
    nodes.filter((next) => next.inputs.size === 1 && next.inputs.has(node)).forEach(place);
  };
  nodes.forEach(place);
  return nodes;
}
