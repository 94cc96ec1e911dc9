// The patterns, the locations and the sites.

import { badge, byId, html, show } from "./dom.js";
import { actions } from "./editor.js";
import { duration, moment, number } from "./format.js";

/** As in `isoline status`. */
const SILENCE_WORTH_TELLING_MS = 5000;

/** @typedef {import("./dom.js").Child} Child */

/** @param {Child[]} children */
export const cell = (...children) => html("td", {}, ...children);

/** @param {string} text */
export const figure = (text) => html("td", { class: "figure" }, text);

/** @param {string} text */
export const remark = (text) => html("div", { class: "note" }, text);

/**
 * Updates cell by cell, so that a button keeps the focus while a count beside it changes.
 * @param {string} id @param {HTMLElement[][]} rows
 */
export function showRows(id, rows) {
  const body = byId(id);
  rows.forEach((cells, index) => show(body.children[index] ?? body.appendChild(html("tr")), ...cells));
  while (body.children.length > rows.length) body.lastElementChild?.remove();
  body.closest("section")?.classList.toggle("empty", rows.length === 0);
}

/** @param {import("./api.js").PatternRow[]} patterns @param {import("./api.js").Definition[]} definitions */
export function showPatterns(patterns, definitions) {
  const rows = patterns.map(({ name, state, detail, settled, occurrences, last, late, over_cap }) => [
    cell(
      html("b", {}, name),
      html("div", {}, html("code", { class: "rule" }, definitions.find((it) => it.name === name)?.when ?? "")),
    ),
    cell(badge(state), remark(detail ?? ""), remark(over_cap > 0 ? `${number(over_cap)} lost to a cap` : "")),
    figure(number(occurrences)),
    figure(number(late)),
    figure(moment(last)),
    figure(moment(settled)),
    cell(actions("patterns", name)),
  ]);
  showRows("patterns", rows);
}

/** @param {import("./api.js").LocationRow[]} locations */
export function showLocations(locations) {
  const rows = locations.map(({ name, state, detail, partitions, workers, readings, lag, reports }) => [
    cell(html("b", {}, name)),
    cell(badge(state), remark(detail ?? "")),
    ...[partitions, workers, readings, lag, reports].map(number).map(figure),
  ]);
  showRows("locations", rows);
}

/** @param {import("./api.js").SiteRow[]} sites */
export function showSites(sites) {
  const busiest = sites.reduce((most, site) => Math.max(most, site.reports), 1);
  const rows = sites.map((site) => {
    const isSilent = site.silent_ms > SILENCE_WORTH_TELLING_MS;
    const state = site.lost ? "lost" : isSilent ? "silent" : site.owner === null ? "starting" : "ok";
    const bar = html("meter", { value: String(site.reports), max: String(busiest), "aria-hidden": "true" });
    return [
      cell(html("b", {}, `${site.topic}/${site.partition}`)),
      cell(site.location),
      cell(badge(state), isSilent ? ` for ${duration(site.silent_ms)}` : ""),
      cell(remark(site.owner ?? "–")),
      ...[site.readings, site.lag, site.late, site.rejected].map(number).map(figure),
      html("td", { class: "figure" }, number(site.reports), bar),
    ];
  });
  showRows("sites", rows);
}
