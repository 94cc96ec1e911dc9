// The page that `backtest --report` writes. It is joined to its imports in one script, so their names must differ.

import { badge, byId, facts, html, show } from "./dom.js";
import { counted, duration, messages, number } from "./format.js";
import { Plot } from "./plot.js";

/**
 * @typedef {{name: string | null, points: [number, number | null, number | null][], spans: [number, number | null][]}} Group
 * @typedef {object} Plots
 * @property {string} name
 * @property {string} definition
 * @property {number} end
 * @property {number} messages
 * @property {number} baseline
 * @property {number} firings
 * @property {Group[]} groups
 * @property {number} left_out
 * @typedef {{file: string, readings: number, monitors: Plots[]}} Report
 */

/** @param {Plots} monitor */
function card(monitor) {
  const { name, definition, end, groups, firings } = monitor;
  const shortened = definition.replace(/^(module_base64 = ".{40}).+"$/gm, '$1…"');
  const rule = /^(when|track) = (.*)$/m.exec(definition);
  const isTracked = rule?.[1] === "track";
  const plot = new Plot(name, isTracked);
  const figures = html("dl", { class: "facts" });
  const picker = html("select", { "aria-label": `Group of ${name}` });
  for (const { name, spans } of groups) picker.add(new Option(`${name}${spans.length > 0 ? " (fired)" : ""}`));
  picker.hidden = groups.every((group) => group.name === null);

  const draw = () => {
    const group = groups[picker.selectedIndex] ?? { points: [], spans: [] };
    const points = group.points.map(([time, value, threshold]) => ({ time, value, threshold }));
    const spans = group.spans.map(([from, to]) => ({ from, to }));
    plot.draw({ points, spans, end, holds: true });
    const values = points
      .map((point) => point.value)
      .filter((value) => value !== null)
      .sort((a, b) => a - b);
    /** @type {[string, string][]} */
    const pairs = [
      ["Lowest", number(values[0])],
      ["Highest", number(values.at(-1))],
    ];
    const firing = spans.reduce((sum, { from, to }) => sum + (to ?? end) - from, 0);
    if (!isTracked) pairs.push(["Fired", counted(spans.length, "time")], ["Time firing", duration(firing)]);
    if (monitor.baseline > 0) pairs.push(["Messages", messages(monitor)]);
    show(figures, ...facts(pairs));
  };
  picker.addEventListener("change", draw);
  draw();

  const hasValue = groups.some((group) => group.points.some(([, value]) => value !== null));
  const state = badge(firings > 0 ? "fired" : !hasValue ? "unknown" : isTracked ? "tracked" : "quiet");
  const leftOut =
    monitor.left_out > 0 ? `Not shown: ${counted(monitor.left_out, "group")}. Those that fired come first.` : "";
  return html(
    "article",
    { class: "card", "aria-label": name },
    html("header", {}, html("h2", {}, name), state, html("div", { class: "actions" }, picker)),
    html("code", { class: "rule" }, rule?.[2].slice(1, -1) ?? ""),
    html("p", { class: "note" }, leftOut),
    plot.element,
    figures,
    html("details", {}, html("summary", {}, "Definition"), html("pre", {}, shortened)),
  );
}

/** @type {Report} */
const report = JSON.parse(byId("data").textContent ?? "");
document.title = `Backtest of ${report.file} · isoline`;
show(byId("subject"), `${report.file} over ${counted(report.readings, "reading")}`);
show(byId("monitors"), ...report.monitors.map(card));
