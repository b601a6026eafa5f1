// Asks the job how it stands once a second, and shows that.

import { drawGraph } from "./graph.js";
import { drawPlot } from "./plot.js";
import { BYTES, SECONDS, amount, bytes, clock, count, duration, element, indented, plural, setText } from "./text.js";

const byId = (id) => document.getElementById(id);
const capital = (sentence) => sentence.charAt(0).toUpperCase() + sentence.slice(1);

// Fills a list anew only if its content has changed, so that a selection or a choice stays.
const filled = new Map();
function fill(id, items, make) {
  const content = JSON.stringify(items);
  if (filled.get(id) !== content) byId(id).replaceChildren(...items.map(make));
  filled.set(id, content);
}

function setState(state, word) {
  document.body.dataset.state = state;
  setText(byId("phase"), word);
  document.title = `Forebay: ${word}`;
}

function calmSentence({ phase, host, steps }) {
  if (phase === "starting") return "The job is starting.";
  if (phase === "stopping") return "The job is committing its work, and then stops.";
  if (host > 0) return `This is process ${host}. The page of process 0 shows the whole job.`;
  const moves = steps.some((step) => step.takenRate > 0 || step.givenRate > 0);
  return moves ? "The job has time to spare, and no step is a bottleneck." : "No records are moving.";
}

function showAnswer(view) {
  const { now, verdict, commit } = view;
  const state = verdict?.stuck ? "stuck" : view.phase;
  setState(state, state);
  const took = commit?.seconds ? ` and took ${duration(commit.seconds)}` : "";
  const facts = [
    view.workers && plural(view.workers, "worker", "workers"),
    view.processes > 1 && `${view.processes} processes`,
    `up ${duration(Math.round((now - view.began) / 1000))}`,
    !view.host && commit && `commit ${count(commit.epoch)} was ${duration(Math.max(0, now - commit.at) / 1000)} ago${took}`,
  ];
  setText(byId("facts"), facts.filter(Boolean).join("  ·  "));
  byId("answer").className = verdict ? (verdict.stuck ? "stuck" : "slow") : "";
  setText(byId("verdict"), capital(verdict?.sentence ?? calmSentence(view)));
  // What a source waited for before the job got stuck says nothing about now.
  setText(byId("waiting"), verdict?.stuck ? "" : capital(view.waiting ?? ""));
}

function showPlots({ now, history }) {
  const levels = (field) => history.filter((it) => it[field] !== null).map((it) => [it.at, it[field]]);
  // A rate holds for all of its interval, which shows where a long one was a standstill.
  const rates = (field) =>
    history.slice(1).flatMap((point, index) => {
      const millis = point.at - history[index].at;
      const rate = ((point[field] - history[index][field]) * 1000) / Math.max(1, millis);
      const start = Math.max(history[index].at, now - 299_000);
      return [...(millis > 3000 && start < point.at ? [[start, rate]] : []), [point.at, rate]];
    });
  const series = [
    { name: "read /s", points: rates("read") },
    { name: "written /s", points: rates("written") },
  ];
  drawPlot(byId("throughput"), { now, series, format: amount, absent: "Measuring…" });
  const records = levels("recordsBehind");
  drawPlot(byId("backlog"), {
    now,
    absent: "These sources do not tell how much is left.",
    ...(records.length
      ? { series: [{ name: "records to read", points: records }], format: amount }
      : { series: [{ name: "to read", points: levels("bytesBehind") }], format: bytes, units: BYTES }),
  });
  drawPlot(byId("watermark"), {
    now,
    series: [{ name: "behind the clock", points: levels("watermarkLag") }],
    format: duration,
    units: SECONDS,
    absent: "No source has a watermark.",
  });
}

function showCounts(steps) {
  const rows = steps.map((step) => [
    step.name,
    ...[step.taken, step.given, step.late, step.rejected].map(count),
    step.memory ? bytes(step.memory) : "",
    step.lookups ? `${Math.floor(Math.max(0, 1 - step.misses / step.lookups) * 1000) / 10}%` : "",
    step.watermark?.replace(/\.\d+/, "") ?? "",
  ]);
  fill("counts", rows, (row) => element("tr", "", ...row.map((cell) => element("td", "", cell))));
}

function showRejected({ steps, rejected }) {
  const total = steps.reduce((sum, step) => sum + step.rejected, 0);
  const shown = total > rejected.length ? `the last ${rejected.length} of ` : "";
  setText(byId("rejected-count"), total ? `${shown}${count(total)} in this run` : "none in this run");
  fill("rejected", rejected.toReversed(), ({ at, step, place, cause, record }) => {
    const head = [element("time", "", clock(at)), element("b", "", step), element("small", "", place)];
    return element("li", "", ...head, element("span", "", cause), element("code", "", record));
  });
}

function show(view) {
  showAnswer(view);
  byId("notices-card").hidden = !view.notices.length;
  fill("notices", view.notices.toReversed(), ({ at, text }) =>
    element("li", "", element("time", "", clock(at)), element("span", "", text)),
  );
  byId("job").hidden = !view.history.length;
  if (!view.history.length) return;
  drawGraph(byId("graph"), view.steps, view.verdict);
  showPlots(view);
  showRejected(view);
  showCounts(view.steps);
  const keyed = view.steps.filter((step) => step.kind === "keyed").map((step) => step.name);
  fill("step", keyed, (name) => new Option(name, name));
  for (const field of byId("lookup").elements) field.disabled = !keyed.length;
}

async function refresh() {
  setTimeout(refresh, 1000);
  if (document.hidden) return;
  let view;
  try {
    view = await (await fetch("view.json", { signal: AbortSignal.timeout(5000) })).json();
  } catch {
    setState("gone", "no answer");
    setText(byId("verdict"), "The job has ended, or cannot be reached. These are its last figures.");
    return setText(byId("waiting"), "");
  }
  show(view);
}

byId("lookup").addEventListener("submit", async (event) => {
  event.preventDefault();
  const tell = (text, isValue) => {
    byId("found").className = isValue ? "" : "nothing";
    setText(byId("found"), text);
  };
  tell("Looking…");
  try {
    const response = await fetch(`key?${new URLSearchParams({ step: byId("step").value, key: byId("key").value })}`);
    const text = await response.text();
    tell(response.ok ? indented(text) : text, response.ok);
  } catch {
    tell("The job did not answer.");
  }
});

refresh();
