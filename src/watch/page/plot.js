// A plot of the last minutes, under its present values.

import { duration, element, shape } from "./text.js";

const [AXIS, TOP, BOTTOM] = [50, 8, 108];
const SPANS = [30, 60, 120, 300];

// The next value that halves into round ones, in the unit that it will be shown in.
function ceiling(value, units) {
  const [unit] = units.findLast(([size]) => value >= size) ?? [1];
  const power = unit * 10 ** Math.floor(Math.log10(value / unit || 1));
  return [1, 2, 3, 4, 6, 8, 10].find((step) => step * power >= value) * power;
}

// Each series has a `name` and `points` of [time, value]. `absent` says why there might be none.
export function drawPlot(figure, { now, series, format, units = [], absent }) {
  const shown = series.filter((it) => it.points.length);
  const legend = shown.map(({ name, points }, index) =>
    element("small", `series-${index}`, element("b", "", format(points.at(-1)[1])), name),
  );
  const caption = element("figcaption", "", ...(shown.length ? legend : [element("small", "", absent)]));
  const svg = shape("svg", { "aria-hidden": true });
  figure.replaceChildren(figure.firstElementChild, caption, svg);
  if (!shown.length) return;

  const right = svg.clientWidth;
  const age = (now - Math.min(...shown.map((it) => it.points[0][0]))) / 1000;
  const span = SPANS.find((span) => span >= age) ?? SPANS.at(-1);
  const recent = shown.map((it) => it.points.filter(([time]) => now - time <= span * 1000));
  const highest = ceiling(Math.max(0, ...recent.flat().map(([, value]) => value)), units);
  const x = (time) => (right - ((now - time) / 1000 / span) * (right - AXIS)).toFixed(1);
  const y = (value) => (BOTTOM - (value / highest) * (BOTTOM - TOP)).toFixed(1);

  for (const value of [0, highest / 2, highest]) {
    svg.append(
      shape("line", { x1: AXIS, x2: right, y1: y(value), y2: y(value) }),
      shape("text", { x: AXIS - 7, y: y(value), dy: 4, "text-anchor": "end" }, value ? format(value) : "0"),
    );
  }
  svg.append(
    shape("text", { x: AXIS, y: BOTTOM + 17 }, `${duration(span)} ago`),
    shape("text", { x: right, y: BOTTOM + 17, "text-anchor": "end" }, "now"),
  );
  recent.forEach((points, index) => {
    if (!points.length) return;
    const d = "M" + points.map(([time, value]) => `${x(time)} ${y(value)}`).join("L");
    svg.append(
      shape("path", { class: `area series-${index}`, d: `${d}V${BOTTOM}H${x(points[0][0])}z` }),
      shape("path", { class: `curve series-${index}`, d }),
    );
  });
}
