// Lines and bars, by uPlot.
import { useLayoutEffect, useRef } from "preact/hooks";
import uPlot from "uplot";
import "uplot/dist/uPlot.min.css";
import { time } from "../lib/format.ts";
import { useStore } from "../lib/store.ts";
import { theme } from "./theme.ts";

export interface Series {
  label: string;
  values: (number | null)[];
}

interface Props {
  label: string;
  x: number[] | string[]; // Times in milliseconds make lines, and names make bars.
  series: Series[];
  format: (value: number | null) => string;
  height?: number;
}

const COLOURS = ["--accent", "--good", "--warn", "--bad", "--muted"];
const BAR_GROUP_WIDTH = 0.7;
const LEAST_SPAN_MS = 30_000;
const STEPS = Array.from({ length: 25 }, (_, i) => 10 ** (i - 6)).flatMap((ten) => [
  ten,
  2 * ten,
  5 * ten,
]);

function spanOf(times: number[]): [number, number] {
  const end = times.at(-1) ?? Date.now();
  return [Math.min(times[0] ?? end, end - LEAST_SPAN_MS), end];
}

/** A canvas cannot use the style sheet's colours itself. */
function colourOf(variable: string, element: HTMLElement): string {
  element.style.color = `var(${variable})`;
  const colour = getComputedStyle(element).color;
  element.style.color = "";
  return colour;
}

function barsOf(index: number, count: number): uPlot.Series.PathBuilder | undefined {
  const width = BAR_GROUP_WIDTH / count;
  const left = index * width - BAR_GROUP_WIDTH / 2;
  return uPlot.paths.bars?.({
    disp: {
      x0: { unit: 1, values: (plot) => Array.from(plot.data[0], (x) => x + left) },
      size: { unit: 1, values: (plot) => Array.from(plot.data[0], () => width) },
    },
  });
}

function optionsOf(element: HTMLElement, now: () => Props, isTimed: boolean): uPlot.Options {
  const { series, format, height = 140 } = now();
  const lines = { stroke: colourOf("--line", element), width: 1 };
  const font = `11px ${getComputedStyle(element).fontFamily}`;
  const axis = { stroke: colourOf("--muted", element), font, ticks: { show: false } };
  const nameAt = (index: number): string => String(now().x[index] ?? "");
  const named: uPlot.Axis = {
    space: 64,
    incrs: [1, 2, 5, 10, 20, 50, 100, 200, 500, 1000],
    values: (_, ticks) => ticks.map((tick) => nameAt(tick).slice(0, 12)),
  };
  const clock: uPlot.Axis = {
    space: 90,
    values: (_plot, ticks, _axis, _space, step) =>
      ticks.map((tick) =>
        time(tick).slice(...(step < 6e4 ? [11] : step < 36e5 ? [11, 16] : [5, 16])),
      ),
  };
  return {
    width: element.clientWidth,
    height,
    ms: 1,
    padding: [10, 24, 0, 0],
    cursor: { y: false, drag: { x: false }, points: { show: isTimed ? undefined : false } },
    scales: {
      x: {
        time: isTimed,
        range: (_, min, max) => (isTimed ? spanOf(now().x as number[]) : [min - 0.5, max + 0.5]),
      },
      y: { range: (_, min, max) => [Math.min(min, 0), (max > 0 ? max : 1) * 1.1] },
    },
    axes: [
      { ...axis, size: 26, grid: { show: false }, ...(isTimed ? clock : named) },
      {
        ...axis,
        size: 58,
        grid: lines,
        incrs: (_plot, _axis, _min, max) => STEPS.filter((step) => step >= 1 || max < 1),
        values: (_, ticks) => ticks.map(format),
      },
    ],
    series: [
      { label: " ", value: (_, x) => (x === null ? "" : isTimed ? time(x) : nameAt(x)) },
      ...series.map(({ label }, index): uPlot.Series => {
        const stroke = colourOf(COLOURS[index % COLOURS.length] ?? "", element);
        const wash = series.length > 1 ? undefined : stroke.replace(")", ", 0.1)");
        const look = isTimed
          ? { width: 1.5, fill: wash }
          : {
              width: 0,
              fill: stroke,
              paths: barsOf(index, series.length),
              points: { show: false },
            };
        return {
          label,
          stroke,
          value: (_, y) => (y === null ? "" : format(y)),
          points: { show: (plot) => plot.data[0].length < 2 },
          ...look,
        };
      }),
    ],
  };
}

function dataOf({ x, series }: Props): uPlot.AlignedData {
  const places = x.map((value, index) => (typeof value === "string" ? index : value));
  return [places, ...series.map((each) => each.values)];
}

export function Chart(props: Props) {
  const holder = useRef<HTMLDivElement>(null);
  const plot = useRef<uPlot | null>(null);
  const newest = useRef(props);
  newest.current = props;
  const isTimed = typeof props.x[0] !== "string";
  const shape = `${useStore(theme)} ${props.series.map((each) => each.label)}`;
  useLayoutEffect(() => {
    const element = holder.current;
    if (!element) return;
    const options = optionsOf(element, () => newest.current, isTimed);
    const made = new uPlot(options, dataOf(newest.current), element);
    plot.current = made;
    const observer = new ResizeObserver(() =>
      requestAnimationFrame(() =>
        made.setSize({ width: element.clientWidth, height: made.height }),
      ),
    );
    observer.observe(element);
    return () => {
      observer.disconnect();
      made.destroy();
    };
  }, [shape, isTimed]);
  useLayoutEffect(() => plot.current?.setData(dataOf(props)));
  return <div class="chart" ref={holder} role="img" aria-label={props.label} />;
}
