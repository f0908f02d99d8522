// The searchable list. Stored text only ever becomes a text node, never markup.
"use strict";

const PAGE = 50;
const SEVERITIES = ["critical", "high", "medium", "low"];
const STATUSES = ["active", "fixed", "graduated", "archived"];

const byId = (id) => document.getElementById(id);
const entries = JSON.parse(byId("data").textContent);
const filters = [...document.querySelectorAll("[data-filter]")];
const searchTexts = new Map();
let matches = [];

const rank = (entry) => 4 * (entry.status !== "active") + SEVERITIES.indexOf(entry.severity);
const day = (entry) => Date.parse(entry.last_seen) || 0;
const ORDERS = {
  severity: (a, b) => rank(a) - rank(b) || b.xN - a.xN,
  count: (a, b) => b.xN - a.xN || rank(a) - rank(b),
  recent: (a, b) => day(b) - day(a) || rank(a) - rank(b),
};

function element(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children.filter(Boolean));
  return node;
}

function withCode(text) {
  return text.split(/`([^`\n]+)`/).map((part, at) => (at % 2 ? element("code", "", part) : part));
}

// As in Markdown, a line break inside a paragraph is a space. Lists and tables keep theirs.
function unwrapped(text) {
  return text.replace(/(?<=\S)\n(?![\s|>#]|[-*+] |\d+[.)] )/g, " ");
}

function prose(text) {
  return text.split(/^ {0,3}```.*$/m).map((part, at) => {
    const block = part.replace(/^\n+/, "").trimEnd();
    return block && (at % 2 ? element("pre", "", block) : element("p", "", ...withCode(unwrapped(block))));
  });
}

function bullets(items) {
  return [element("ul", "", ...items.map((item) => element("li", "", ...withCode(item))))];
}

function eventLine([date, kind, actor, project]) {
  return [date, kind, actor && `by ${actor}`, project && `in ${project}`].filter(Boolean).join(" ");
}

function detail(entry) {
  const parts = [
    ["What happened", entry.what, prose],
    ["Root cause", entry.cause, prose],
    ["Fix", entry.fix, prose],
    ["Alternative fixes", entry.alternatives, bullets],
    ["Dead ends", entry.dead_ends, bullets],
    ["Prevention", entry.prevention, prose],
    ["Error", entry.error, (text) => [element("pre", "", text)]],
    ...(entry.sections ?? []).map(([heading, text]) => [heading, text, prose]),
    ["Files", entry.files, bullets],
    ["Latest events", entry.events?.map(eventLine), bullets],
  ];
  const link = element("a", "", entry.id);
  link.href = `#entry=${encodeURIComponent(entry.id)}`;
  const facts = [`confidence ${entry.confidence}`, entry.author, entry.service, entry.tech];
  facts.push(...(entry.tags ?? []).map((tag) => `#${tag}`));
  return element(
    "div",
    "detail",
    ...parts.flatMap(([name, value, draw]) => (value ? [element("h3", "", name), ...draw(value)] : [])),
    element("p", "note", link, ` · ${facts.filter(Boolean).join(" · ")}`),
  );
}

function card(entry) {
  const status = entry.status !== "active" && entry.status;
  const review = entry.needs_review && "needs review";
  const facts = [status, review, entry.category, entry.projects?.join(", "), entry.last_seen];
  const summary = element(
    "summary",
    "",
    element("span", `badge ${entry.severity}`, entry.severity),
    element(
      "span",
      "headline",
      element("span", "title", ...withCode(entry.title)),
      entry.rule && entry.rule !== entry.title && element("span", "", ...withCode(entry.rule)),
      element("span", "note", facts.filter(Boolean).join(" · ")),
    ),
    element("span", "times", `×${entry.xN}`),
  );
  const node = element("details", "entry", summary);
  node.addEventListener("toggle", () => node.append(detail(entry)), { once: true });
  return node;
}

function folded(text) {
  return text.normalize("NFKD").replace(/[\u0300-\u036f]/g, "").toLowerCase();
}

function searchText(entry) {
  if (!searchTexts.has(entry)) {
    const { events, status, severity, confidence, needs_review, ...searchable } = entry;
    searchTexts.set(entry, folded(Object.values(searchable).flat(2).join("\n")));
  }
  return searchTexts.get(entry);
}

function valuesOf(entry, filter) {
  return [entry[filter.dataset.filter] ?? []].flat();
}

function showMore() {
  const list = byId("list");
  const cards = matches.slice(list.children.length, list.children.length + PAGE).map(card);
  list.append(...cards);
  byId("more").hidden = list.children.length >= matches.length;
  return cards;
}

function show(found) {
  matches = found;
  byId("list").replaceChildren();
  byId("count").textContent = `${found.length.toLocaleString("en")} of ${entries.length.toLocaleString("en")}`;
  byId("nothing").hidden = found.length > 0;
  byId("clear").hidden = found.length === entries.length;
  return showMore();
}

function search() {
  const words = folded(byId("search").value).split(/\s+/).filter(Boolean);
  const chosen = filters.filter((filter) => filter.value);
  const isMatch = (entry) =>
    chosen.every((filter) => valuesOf(entry, filter).includes(filter.value)) &&
    words.every((word) => searchText(entry).includes(word));
  show(entries.filter(isMatch).sort(ORDERS[byId("order").value]));
}

function clear() {
  for (const control of [byId("search"), ...filters]) control.value = "";
}

// A link to #entry=ID, or to several, shows only those entries, with the first one open.
function followLink() {
  const ids = new URLSearchParams(location.hash.slice(1)).getAll("entry");
  const found = entries.filter((entry) => ids.includes(entry.id));
  if (!found.length) return;
  clear();
  const [first] = show(found);
  first.open = true;
  byId("entries").scrollIntoView();
  first.firstChild.focus({ preventScroll: true });
}

for (const filter of filters) {
  const present = new Set(entries.flatMap((entry) => valuesOf(entry, filter)));
  const known = { status: STATUSES, severity: SEVERITIES }[filter.id];
  const values = known?.filter((value) => present.has(value)) ?? [...present].sort();
  filter.append(...values.map((value) => new Option(value, value)));
}
document.querySelector(".controls").addEventListener("input", search);
byId("more").addEventListener("click", () => showMore()[0].firstChild.focus());
byId("clear").addEventListener("click", () => {
  clear();
  search();
  byId("search").focus();
});
document.addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target.matches("input, select")) return;
  event.preventDefault();
  byId("search").select();
  byId("search").focus();
});
document.addEventListener("click", (event) => {
  if (event.target.closest("a")?.hash === location.hash) followLink(); // no hashchange then
});
window.addEventListener("hashchange", followLink);
search();
followLink();
