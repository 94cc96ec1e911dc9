// A monitor's value against its threshold, for the live page and the report alike.

import { html, show, svg } from "./dom.js";
import { moment, number } from "./format.js";

/**
 * @typedef {{time: number, value: number | null, threshold: number | null}} Point
 * @typedef {{from: number, to: number | null}} Span
 * @typedef {object} Series
 * @property {Point[]} points In order of time.
 * @property {Span[]} spans When it was firing.
 * @property {number} end
 * @property {boolean} holds Whether each value holds until the next. If not, only the points are known.
 * @property {number} [tolerance] How far the value can be from the last of `reported`.
 * @property {Point[]} [reported]
 * @typedef {{from: number, to: number, at: (value: number) => number, of: (pixel: number) => number}} Scale
 */

const HEIGHT = 210;
const MARGIN = { top: 10, right: 10, bottom: 24 };
const DAY = 86_400_000;
const TIME_STEPS = [0.1, 1, 5, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200].map(
  (s) => s * 1000,
);

/** @type {Series} */
const NOT_LOADED = { points: [], spans: [], end: 0, holds: false };

export class Plot {
  #canvas = svg("svg", { height: HEIGHT, "aria-hidden": "true" });
  #cursor = svg("g", { class: "cursor" });
  #readout = html("p", { class: "readout" });
  #legend = html("ul", { class: "legend" });
  #series = NOT_LOADED;
  /** @type {{x: Scale, y: Scale} | null} */
  #scales = null;
  /** @type {{time: number, level?: number} | null} */
  #aim = null;

  /** @param {string} name @param {boolean} isTracked Such a monitor has no threshold, and never fires. */
  constructor(name, isTracked) {
    this.isTracked = isTracked;
    const label = `Plot of ${name}. The arrow keys step through its values.`;
    const frame = html("div", { class: "frame", tabindex: "0", role: "group", "aria-label": label }, this.#canvas);
    this.element = html("figure", { class: "plot" }, frame, html("figcaption", {}, this.#readout, this.#legend));
    new ResizeObserver(() => this.draw(this.#series)).observe(frame);
    frame.addEventListener("pointermove", (event) => this.#follow(event));
    frame.addEventListener("keydown", (event) => this.#step(event));
    frame.addEventListener("focus", () => this.#readout.setAttribute("aria-live", "polite"));
    frame.addEventListener("blur", () => this.#readout.removeAttribute("aria-live"));
    for (const leaving of ["pointerleave", "blur"]) frame.addEventListener(leaving, () => this.#aimAt(null));
  }

  /** @param {Series} series */
  draw(series) {
    this.#series = series;
    const { points, spans, end, holds, tolerance } = series;
    const width = this.#canvas.getBoundingClientRect().width;
    this.#scales = width > 0 && points.length + spans.length > 0 ? scalesOf(series, width) : null;
    const key = (/** @type {string} */ kind, /** @type {string} */ text) => html("li", { class: kind }, text);
    show(
      this.#legend,
      holds ? key("line", "value") : key("dots", "known value"),
      ...(tolerance ? [key("band", "tolerance")] : []),
      ...(this.isTracked ? [] : [key("threshold", "threshold"), key("span", "firing")]),
    );
    if (!this.#scales) {
      const words = { x: "50%", y: "50%", "text-anchor": "middle" };
      this.#canvas.replaceChildren(svg("text", words, series === NOT_LOADED ? "Loading…" : "No value is known yet"));
    } else {
      const { x, y } = this.#scales;
      const path = (/** @type {string} */ kind, /** @type {string} */ d) => svg("path", { class: kind, d });
      const thresholds = points.map((point) => point.threshold).filter((it) => it !== null);
      const isFixed = thresholds.length > 0 && thresholds.every((it) => it === thresholds[0]);
      const fixed = isFixed ? `M${x.at(x.from)} ${y.at(thresholds[0])}H${x.at(x.to)}` : "";
      this.#canvas.replaceChildren(
        path(
          "span",
          spans.map((span) => box(x.at(span.from), x.at(span.to ?? x.to), y.at(y.from), y.at(y.to))).join(""),
        ),
        ...axes(x, y),
        path("band", band(series, x, y)),
        holds ? path("threshold", steps(points, "threshold", end, x, y)) : path("threshold", fixed),
        path("dots moving", holds || isFixed ? "" : dots(points, "threshold", x, y)),
        holds ? path("line", steps(points, "value", end, x, y)) : path("dots", dots(points, "value", x, y)),
        this.#cursor,
      );
    }
    this.#aimAt(this.#aim);
  }

  /** @param {PointerEvent} event */
  #follow(event) {
    if (!this.#scales) return;
    const { left, top } = this.#canvas.getBoundingClientRect();
    const { x, y } = this.#scales;
    this.#aimAt({ time: x.of(event.clientX - left), level: y.of(event.clientY - top) });
  }

  /** @param {KeyboardEvent} event */
  #step(event) {
    const { points } = this.#series;
    const stride = event.shiftKey ? Math.ceil(points.length / 20) : 1;
    const move = { ArrowLeft: -stride, ArrowRight: stride, Home: -Infinity, End: Infinity }[event.key];
    if (move === undefined || points.length === 0 || event.altKey) return;
    event.preventDefault();
    this.#aimAt({ time: points[clamp(this.#indexAimedAt() + move, 0, points.length - 1)].time });
  }

  #indexAimedAt() {
    const { points, holds } = this.#series;
    const time = this.#aim?.time ?? Infinity;
    const before = Math.max(
      0,
      points.findLastIndex((point) => point.time <= time),
    );
    const next = points[before + 1];
    return !holds && next && next.time - time < time - points[before].time ? before + 1 : before;
  }

  /** @param {{time: number, level?: number} | null} aim */
  #aimAt(aim) {
    this.#aim = aim;
    const { points, holds, end } = this.#series;
    const point = points[this.#indexAimedAt()];
    this.#cursor.replaceChildren();
    if (!point || !this.#scales) return show(this.#readout);
    const time = holds && !aim ? end : point.time;
    const threshold = point.threshold === null || !aim ? "" : ` against ${number(point.threshold)}`;
    const lead = aim ? "" : holds ? "Ends at " : "Last known: ";
    show(this.#readout, lead, html("b", {}, number(point.value)), `${threshold} · ${moment(time)}`);
    if (!aim) return;
    const { x, y } = this.#scales;
    this.#cursor.append(svg("path", { d: `M${x.at(time)} ${y.at(y.from)}V${y.at(y.to)}` }));
    if (point.value !== null) this.#cursor.append(svg("circle", { cx: x.at(time), cy: y.at(point.value), r: 4 }));
    if (holds && aim.level !== undefined) {
      const level = y.at(aim.level);
      const digits = clamp(Math.ceil(Math.log10((200 * Math.abs(aim.level)) / (y.to - y.from))), 1, 6);
      this.#cursor.append(
        svg("path", { d: `M${x.at(x.from)} ${level}H${x.at(x.to)}` }),
        svg("text", { x: x.at(x.from) + 6, y: Math.max(level - 5, 12) }, number(Number(aim.level.toPrecision(digits)))),
      );
    }
  }
}

/** @param {number} value @param {number} low @param {number} high */
function clamp(value, low, high) {
  return Math.min(Math.max(value, low), high);
}

/** @param {number} from @param {number} to @param {number} start @param {number} stop @returns {Scale} */
function scale(from, to, start, stop) {
  return {
    from,
    to,
    at: (value) => Math.round(10 * (start + clamp((value - from) / (to - from), 0, 1) * (stop - start))) / 10,
    of: (pixel) => from + clamp((pixel - start) / (stop - start), 0, 1) * (to - from),
  };
}

/** @param {Series} series @param {number} width */
function scalesOf({ points, spans, end, holds, tolerance = 0 }, width) {
  const levels = points.flatMap((point) => [point.value, point.threshold]).filter((level) => level !== null);
  const low = levels.reduce((a, b) => Math.min(a, b), levels[0] ?? 0) - tolerance;
  const high = levels.reduce((a, b) => Math.max(a, b), levels[0] ?? 1) + tolerance;
  // Differences that the labels could not show are not blown up.
  const room = Math.max((high - low) * (holds ? 0.08 : 0.25), Math.abs(high) * 1e-4) || 1;
  const y = scale(low - room, high + room, HEIGHT - MARGIN.bottom, MARGIN.top);
  const left = 14 + 6.6 * Math.max(...levelTicks(y).map((level) => number(level).length), 3);
  const last = Math.max(end, points.at(-1)?.time ?? end);
  const first = Math.min(points[0]?.time ?? last, spans[0]?.from ?? last, last - 1000);
  return { x: scale(first, last, left, width - MARGIN.right), y };
}

/** The first of 1, 2, 5, 10, 20... that is large enough. @param {number} least */
function roundStep(least) {
  const power = 10 ** Math.floor(Math.log10(least));
  return power * ([1, 2, 5].find((factor) => factor * power >= least) ?? 10);
}

/** @param {Scale} scale @param {number} step */
function multiples({ from, to }, step) {
  const first = Math.ceil(from / step);
  return Array.from({ length: Math.floor(to / step) - first + 1 }, (_, index) => (first + index) * step);
}

/** @param {Scale} y */
function levelTicks(y) {
  return multiples(y, roundStep((y.to - y.from) / 6));
}

/** @param {Scale} x @param {Scale} y */
function axes(x, y) {
  const [left, right] = [x.at(x.from), x.at(x.to)];
  const least = ((x.to - x.from) * 72) / Math.max(right - left, 72);
  const step = TIME_STEPS.find((step) => step >= least) ?? DAY * Math.ceil(roundStep(least / DAY));
  const label = (/** @type {number} */ time) => {
    const [date, clock] = moment(time).split(" ");
    if (time % DAY === 0) return step > 20 * DAY ? date : date.slice(5);
    return step < 60_000 ? clock : clock.slice(0, 5);
  };
  const times = multiples(x, step).filter((time) => x.at(time) < right - 16);
  return [
    svg("path", {
      class: "grid",
      d: levelTicks(y)
        .map((level) => `M${left} ${y.at(level)}H${right}`)
        .join(""),
    }),
    ...levelTicks(y).map((level) =>
      svg("text", { x: left - 8, y: y.at(level) + 4, "text-anchor": "end" }, number(level)),
    ),
    ...times.map((time) => svg("text", { x: x.at(time), y: HEIGHT - 6, "text-anchor": "middle" }, label(time))),
  ];
}

/** It is at least a pixel wide. @param {number} left @param {number} right @param {number} bottom @param {number} top */
function box(left, right, bottom, top) {
  return `M${left} ${top}H${Math.max(right, left + 1)}V${bottom}H${left}Z`;
}

/** @param {Series} series @param {Scale} x @param {Scale} y */
function band({ reported = [], tolerance = 0, end }, x, y) {
  const boxes = reported.map(({ time, value }, index) => {
    const until = reported[index + 1]?.time ?? end;
    return value === null ? "" : box(x.at(time), x.at(until), y.at(value - tolerance), y.at(value + tolerance));
  });
  return boxes.join("");
}

/** @param {Point[]} points @param {"value" | "threshold"} side @param {Scale} x @param {Scale} y */
function dots(points, side, x, y) {
  return points.map((point) => (point[side] === null ? "" : `M${x.at(point.time)} ${y.at(point[side])}h0`)).join("");
}

/**
 * The line breaks where the value is undefined.
 * @param {Point[]} points @param {"value" | "threshold"} side @param {number} end @param {Scale} x @param {Scale} y
 */
function steps(points, side, end, x, y) {
  const segments = points.map((point, index) => {
    const level = point[side];
    if (level === null) return "";
    const start = index > 0 && points[index - 1][side] !== null ? "V" : `M${x.at(point.time)} `;
    return `${start}${y.at(level)}H${x.at(points[index + 1]?.time ?? end)}`;
  });
  return segments.join("");
}
