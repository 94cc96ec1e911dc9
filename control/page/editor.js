// Adding, editing and deleting monitors and patterns.

import * as api from "./api.js";
import { byId, html, show } from "./dom.js";

/** @typedef {"monitors" | "patterns"} Kind */

const TYPING_PAUSE_MS = 250;
const SOURCE = '[source]\ntopic = "readings"\nnode = "sensor"\ntime = "time"\n\n';
const MONITOR = '[[monitor]]\nname = "new-monitor"\nwhen = "mean(temperature) > 30"\nwindow = "5m"\nevery = "10s"\n';

const editor = /** @type {HTMLDialogElement} */ (byId("editor"));
const text = /** @type {HTMLTextAreaElement} */ (byId("text"));
const confirmation = /** @type {HTMLDialogElement} */ (byId("confirmation"));

/** @type {Record<Kind, api.Definition[]>} */
let known = { monitors: [], patterns: [] };
/** What was typed and not applied, by the dialog's title, so that a slip of Escape loses nothing. @type {Map<string, string>} */
const drafts = new Map();
let title = "";
/** Counts requests, so that a slow answer cannot replace a later one. */
let asked = 0;
let timer = 0;

/**
 * The buttons say what they do in attributes, so a row can be reused for another name.
 * @param {Kind} kind @param {string} name @param {Node[]} before
 */
export function actions(kind, name, ...before) {
  const button = (/** @type {string} */ action) =>
    html(
      "button",
      { "aria-label": `${action} ${name}`, "data-action": action, "data-kind": kind, "data-name": name },
      action,
    );
  return html("div", { class: "actions" }, ...before, button("Edit"), button("Delete"));
}

export function startEditor() {
  document.addEventListener("click", ({ target }) => target instanceof HTMLElement && act(target.dataset));
  text.addEventListener("input", () => {
    drafts.set(title, text.value);
    checkSoon();
  });
  text.addEventListener("scroll", () => (byId("gutter").scrollTop = text.scrollTop));
  text.addEventListener("keydown", (event) => event.key === "Enter" && (event.ctrlKey || event.metaKey) && apply());
  return { know: (/** @type {typeof known} */ definitions) => (known = definitions) };
}

/** @param {DOMStringMap} button */
function act({ action, name = "", ...rest }) {
  const kind = /** @type {Kind} */ (rest.kind);
  if (action === "Add") open("Add a monitor or a pattern", (sourceOf(known.monitors[0]) ?? SOURCE) + MONITOR);
  if (action === "Edit") open(`Edit ${name}`, known[kind].find((it) => it.name === name)?.definition ?? "");
  if (action === "Apply") apply();
  if (action === "Discard") discard();
  if (action === "Locate") locate(Number(rest.line), Number(rest.column));
  if (action === "Delete") askToDelete(kind, name);
  if (action === "Confirm") remove(kind, name);
  if (action === "Keep") confirmation.close();
}

/** From its header to the comments above the next table. @param {api.Definition | undefined} monitor */
function sourceOf(monitor) {
  return monitor?.definition.match(/^[ \t]*\[source\][^]*?(?=(?:^#.*\r?\n)*^[ \t]*\[\[|(?![^]))/m)?.[0];
}

/** @param {string} heading @param {string} initial */
function open(heading, initial) {
  title = heading;
  show(byId("editor-title"), title);
  text.value = drafts.get(title) ?? initial;
  text.readOnly = false;
  editor.showModal();
  showVerdict([], [], "Checking…");
  checkSoon();
}

function discard() {
  drafts.delete(title);
  editor.close();
}

function checkSoon() {
  const request = ++asked;
  numberLines([]);
  clearTimeout(timer);
  timer = setTimeout(async () => {
    try {
      const { warnings = [] } = await api.validate(text.value);
      if (request === asked) showVerdict([], warnings, "Valid");
    } catch (error) {
      if (request === asked) showVerdict(api.problemsOf(error), [], "");
    }
  }, TYPING_PAUSE_MS);
}

async function apply() {
  if (text.readOnly) return;
  // Another dialog may have been opened by the time of the answer.
  const [request, applied] = [++asked, title];
  clearTimeout(timer);
  text.readOnly = true;
  showVerdict([], [], "Applying…");
  try {
    const warnings = (await api.apply(text.value)).warnings.map((message) => ({ message }));
    if (request === asked || applied !== title) drafts.delete(applied);
    if (request !== asked) return;
    if (warnings.length > 0) showVerdict([], warnings, "Applied, with warnings");
    else editor.close();
  } catch (error) {
    if (request === asked) showVerdict(api.problemsOf(error), [], "");
  } finally {
    if (request === asked) text.readOnly = false;
  }
}

/** @param {api.Problem[]} errors @param {api.Problem[]} warnings @param {string} summary */
function showVerdict(errors, warnings, summary) {
  /** @param {string} kind @param {api.Problem} problem */
  const item = (kind, { message, help, line, column = 1 }) => {
    const place = { "data-action": "Locate", "data-line": String(line), "data-column": String(column) };
    const link = line ? [html("button", place, `Line ${line}, column ${column}`), " "] : [];
    return html("li", { class: kind }, ...link, message, html("div", { class: "note" }, help ?? ""));
  };
  const items = [...errors.map((it) => item("error", it)), ...warnings.map((it) => item("warning", it))];
  show(
    byId("verdict"),
    ...(summary ? [html("li", { class: summary === "Valid" ? "valid" : "" }, summary)] : []),
    ...items,
  );
  text.setAttribute("aria-invalid", String(errors.length > 0));
  numberLines(errors);
}

/** @param {api.Problem[]} errors */
function numberLines(errors) {
  const wrong = new Set(errors.map((error) => error.line));
  const numbers = text.value
    .split("\n")
    .map((_, index) => html("div", wrong.has(index + 1) ? { class: "wrong" } : {}, String(index + 1)));
  show(byId("gutter"), ...numbers);
}

/** Columns count characters, and a selection counts UTF-16 units. @param {number} line @param {number} column */
function locate(line, column) {
  const lines = text.value.split("\n");
  const before = [...lines.slice(0, line - 1), [...(lines[line - 1] ?? "")].slice(0, column - 1).join("")].join("\n");
  text.setSelectionRange(before.length, before.length);
  text.focus();
}

/** @param {Kind} kind @param {string} name */
function askToDelete(kind, name) {
  show(byId("confirmation-title"), `Delete ${name}?`);
  show(byId("refusal"));
  Object.assign(byId("confirm").dataset, { kind, name });
  confirmation.showModal();
}

/** @param {Kind} kind @param {string} name */
async function remove(kind, name) {
  try {
    await api.remove(kind, name);
    confirmation.close();
    // The button that had the focus goes with its row.
    byId("add").focus();
  } catch (error) {
    show(byId("refusal"), ...api.problemsOf(error).map(({ message }) => html("li", { class: "error" }, message)));
  }
}
