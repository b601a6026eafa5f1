// The job's steps, from its sources on the left to its sinks on the right.

import { amount, element, setText, shape } from "./text.js";

const [HEIGHT, ROW_GAP, LOOP_ROOM] = [94, 18, 20];
const [NARROWEST, WIDEST] = [142, 210];
const KINDS = { source: "source", stateless: "step", keyed: "keyed", loop: "loop", sink: "sink" };

// Steps come in graph order, so an input from a later one closes a loop.
function arrange(steps) {
  const places = new Map();
  const links = [];
  const loops = [];
  for (const step of steps) {
    const inputs = step.inputs.map((number) => places.get(number)).filter(Boolean);
    const place = { step, inputs, column: Math.max(-1, ...inputs.map((it) => it.column)) + 1 };
    places.set(step.number, place);
    links.push(...inputs.map((from) => [from, place]));
    loops.push(...step.inputs.filter((it) => !places.has(it)).map((it) => [it, place]));
  }
  // A link that passes columns gets a place of its own in each, so that no step hides it.
  const all = [...places.values()];
  const routes = links.map(([from, to]) => {
    const route = [from];
    for (let column = from.column + 1; column < to.column; column++) {
      route.push({ column, inputs: [route.at(-1)] });
    }
    all.push(...route.slice(1));
    to.inputs[to.inputs.indexOf(from)] = route.at(-1);
    return [...route, to];
  });
  const columns = Math.max(0, ...all.map((place) => place.column)) + 1;
  for (let column = 0; column < columns; column++) {
    const here = all.filter((place) => place.column === column);
    const wish = ({ inputs }) => inputs.reduce((sum, it) => sum + it.row, 0) / (inputs.length || 1);
    let free = 0;
    for (const place of here.sort((left, right) => wish(left) - wish(right))) {
      place.row = Math.max(free, wish(place));
      free = place.row + 1;
    }
  }
  const rows = Math.max(0, ...all.map((place) => place.row)) + 1;
  return { places, routes, columns, rows, loops: loops.map(([from, to]) => [places.get(from), to]) };
}

function build(container, steps) {
  const { places, routes, loops, columns, rows } = arrange(steps);
  const margin = loops.length ? LOOP_ROOM : 0;
  const share = (container.clientWidth - margin) / (columns * 1.2 - 0.2);
  const width = Math.floor(Math.min(WIDEST, Math.max(NARROWEST, share)));
  const gap = Math.floor(width * 0.2);
  const left = (place) => place.column * (width + gap);
  const top = (place) => place.row * (HEIGHT + ROW_GAP);
  const bottom = rows * (HEIGHT + ROW_GAP) - ROW_GAP + margin;
  const size = { width: columns * (width + gap) - gap + margin, height: bottom };

  const paths = routes.map((route) => {
    const legs = route.slice(1).map((to, index) => {
      const [x, from, y] = [left(to), top(route[index]) + HEIGHT / 2, top(to) + HEIGHT / 2];
      const head = to.step ? "m-7-5l6 5l-6 5" : `h${width}`;
      return `M${x - gap} ${from}C${x - gap / 2} ${from} ${x - gap / 2} ${y} ${x - 6} ${y}h6${head}`;
    });
    return [route[0].step.number, shape("path", { d: legs.join("") })];
  });
  // A loop runs between the columns, and under all steps.
  for (const [from, to] of loops) {
    const [leaves, enters] = [from, to].map((place) => top(place) + HEIGHT * 0.8);
    const down = `M${left(from) + width} ${leaves}h2q8 0 8 8V${bottom - 10}q0 8-8 8`;
    const d = `${down}H${left(to) - 10}q-8 0-8-8V${enters + 8}q0-8 8-8h10m-7-5l6 5l-6 5`;
    paths.push([from.step.number, shape("path", { d, class: "back" })]);
  }

  const cards = new Map();
  for (const [number, place] of places) {
    const [kind, rate, fill] = ["kind", "rate", "fill"].map((name) => element("div", name));
    const percent = element("span");
    const load = element("div", "load", element("div", "track", fill), percent);
    const card = element("div", "step", kind, element("div", "name", place.step.name), rate, load);
    card.title = place.step.name;
    const box = { left: left(place), top: top(place), width, height: HEIGHT };
    for (const [side, pixels] of Object.entries(box)) card.style[side] = `${pixels}px`;
    cards.set(number, { card, kind, rate, fill, percent });
  }
  const lines = shape("svg", { ...size, "aria-hidden": true }, ...paths.map(([, path]) => path));
  const canvas = element("div", "canvas", lines, ...[...cards.values()].map((it) => it.card));
  Object.assign(canvas.style, { width: `${size.width}px`, height: `${size.height}px` });
  container.replaceChildren(canvas);
  return { cards, paths };
}

let built;

export function drawGraph(container, steps, verdict) {
  const outline = JSON.stringify([container.clientWidth, steps.map((it) => [it.number, it.name, it.inputs])]);
  if (built?.outline !== outline) built = { outline, ...build(container, steps) };
  for (const step of steps) {
    const { card, kind, rate, fill, percent } = built.cards.get(step.number);
    const mark = verdict?.step === step.number ? (verdict.stuck ? "stuck" : "slow") : "";
    card.className = `step ${mark}`;
    setText(kind, { stuck: "stuck here", slow: "bottleneck" }[mark] ?? KINDS[step.kind]);
    const rates = new Set([amount(step.takenRate), amount(step.givenRate)]);
    setText(rate, `${[...rates].join(" → ")} /s`);
    fill.style.width = `${(step.busy ?? 0) * 100}%`;
    setText(percent, step.busy === null ? "–" : `${Math.round(step.busy * 100)}%`);
    for (const [from, path] of built.paths) {
      if (from === step.number) path.classList.toggle("flowing", step.givenRate > 0);
    }
  }
}
