// A card for each monitor.

import * as api from "./api.js";
import { badge, byId, facts, html, show } from "./dom.js";
import { actions } from "./editor.js";
import { messages, moment, number } from "./format.js";
import { Plot } from "./plot.js";

const REPORTED_MAX = "500";

/** By definition, so that a changed monitor starts afresh. @type {Map<string, Card>} */
let cards = new Map();

/** @param {api.MonitorRow[]} rows @param {api.Definition[]} definitions */
export async function showMonitors(rows, definitions) {
  const earlier = cards;
  cards = new Map();
  for (const row of rows) {
    const definition = definitions.find(({ name }) => name === row.name) ?? { name: row.name, definition: row.name };
    const card = earlier.get(definition.definition) ?? new Card(definition);
    cards.set(definition.definition, card);
    card.update(row);
  }
  const list = byId("monitors");
  for (const [key, card] of earlier) if (!cards.has(key)) card.element.remove();
  [...cards.values()].forEach(({ element }, index) => {
    if (list.children[index] !== element) list.insertBefore(element, list.children[index] ?? null);
  });
  byId("no-monitors").hidden = rows.length > 0;
  await Promise.all([...cards.values()].filter((card) => card.isNearTheScreen()).map((card) => card.redraw()));
}

class Card {
  #state = html("span");
  #detail = html("p", { class: "note" });
  #trouble = html("p", { class: "note" });
  #facts = html("dl", { class: "facts" });
  #picker = html("select", { hidden: "" });
  /** @type {string | null} */
  #group = null;

  /** @param {api.Definition} definition */
  constructor(definition) {
    const { name, when, track, tolerance } = definition;
    this.definition = definition;
    this.plot = new Plot(name, Boolean(track));
    this.#picker.setAttribute("aria-label", `Group of ${name}`);
    this.#picker.addEventListener("change", () => {
      this.#group = this.#picker.value;
      this.redraw();
    });
    this.element = html(
      "article",
      { class: "card", "aria-label": name },
      html("header", {}, html("h3", {}, name), this.#state, actions("monitors", name, this.#picker)),
      html("code", { class: "rule" }, track ? `${track} ± ${number(tolerance)}` : (when ?? "")),
      this.#detail,
      this.#trouble,
      this.plot.element,
      this.#facts,
    );
  }

  /** @param {api.MonitorRow} row */
  update(row) {
    /** @type {[string, string][]} */
    const pairs = [
      ["Settled to", moment(row.settled)],
      ["Messages", messages(row)],
      ["Synchronisations", number(row.syncs)],
    ];
    if (this.#group !== null) pairs.push(["Groups firing", number(row.firing_groups)]);
    this.element.dataset.state = row.state;
    show(this.#state, badge(row.state));
    show(this.#detail, ...(row.detail ? [row.detail] : []));
    show(this.#facts, ...facts(pairs));
  }

  isNearTheScreen() {
    const { top, bottom } = this.element.getBoundingClientRect();
    return bottom > -innerHeight && top < 2 * innerHeight;
  }

  async redraw() {
    const { name, track, tolerance } = this.definition;
    const group = this.#group;
    try {
      const [history, events] = await Promise.all([
        api.history(name, group),
        track ? api.events({ name, limit: REPORTED_MAX }) : [],
      ]);
      if (group !== this.#group) return;
      if (group === null && history.groups.length > 0) {
        this.#group = history.groups[0];
        await this.redraw();
        return;
      }
      if (group !== null) this.#offer([...new Set([...history.groups, group])].sort(), group);
      const reported = events.filter((event) => event.state === "value" && (event.group ?? null) === group);
      this.plot.draw({
        points: history.points.map((point) => ({ ...point, time: Date.parse(point.time) })),
        spans: history.spans.map(({ from, to }) => ({
          from: Date.parse(from),
          to: to === null ? null : Date.parse(to),
        })),
        reported: reported.map(({ time, value }) => ({
          time: Date.parse(time),
          value: value ?? null,
          threshold: null,
        })),
        end: Date.parse(history.settled ?? history.points.at(-1)?.time ?? history.spans.at(-1)?.from ?? ""),
        tolerance: tolerance ?? undefined,
        holds: false,
      });
      show(this.#trouble);
    } catch (error) {
      show(this.#trouble, `The plot is not up to date: ${api.problemsOf(error)[0].message}.`);
    }
  }

  /** @param {string[]} groups @param {string} chosen */
  #offer(groups, chosen) {
    this.#picker.hidden = false;
    show(this.#picker, ...groups.map((group) => html("option", { value: group }, group)));
    if (this.#picker.value !== chosen) this.#picker.value = chosen;
  }
}
