import type { Flow } from "../../lib/live.ts";
import { useDependencies } from "../../lib/objects.ts";
import { When } from "../../ui/states.tsx";
import { type GraphNode, graphOf } from "./graph.ts";
import { toneOf } from "./parts.tsx";

const WIDTH = 176;
const HEIGHT = 44;
const MARGIN = 16;
const MAX_LABEL = 23;

const xOf = (node: GraphNode): number => MARGIN + node.column * (WIDTH + 44);
const yOf = (node: GraphNode): number => MARGIN + node.row * (HEIGHT + 12);

function edgeOf(from: GraphNode, to: GraphNode): string {
  const [x1, y1, x2, y2] = [
    xOf(from) + WIDTH,
    yOf(from) + HEIGHT / 2,
    xOf(to),
    yOf(to) + HEIGHT / 2,
  ];
  return `M${x1} ${y1}C${x2 - 22} ${y1} ${x2 - 28} ${y2} ${x2} ${y2}m-6 -4l6 4l-6 4`;
}

function Box({ node }: { node: GraphNode }) {
  const { kind, label, href, flow } = node;
  const box = (
    <g class={`node ${kind}`} transform={`translate(${xOf(node)} ${yOf(node)})`}>
      <title>{label}</title>
      <rect width={WIDTH} height={HEIGHT} rx={7} />
      <text class="kind" x={11} y={17}>
        {kind}
        {flow && ` · ${flow.status}`}
      </text>
      <text x={11} y={34}>
        {label.length > MAX_LABEL ? `${label.slice(0, MAX_LABEL - 1)}…` : label}
      </text>
      {flow && <circle class={toneOf(flow.status, flow.error)} cx={WIDTH - 13} cy={13} r={4} />}
    </g>
  );
  return href ? <a href={href}>{box}</a> : box;
}

export function Diagram({ flows }: { flows: Flow[] }) {
  return (
    <When loaded={useDependencies()}>
      {(uses) => {
        const nodes = graphOf(flows, uses);
        return (
          <figure class="scroll diagram" tabIndex={0} aria-label="Sources, views and tables">
            <svg
              role="none"
              width={Math.max(...nodes.map(xOf)) + WIDTH + MARGIN}
              height={Math.max(...nodes.map(yOf)) + HEIGHT + MARGIN}
            >
              <path
                d={nodes.flatMap((to) => [...to.inputs].map((from) => edgeOf(from, to))).join("")}
              />
              {nodes.map((node) => (
                <Box node={node} />
              ))}
            </svg>
          </figure>
        );
      }}
    </When>
  );
}
