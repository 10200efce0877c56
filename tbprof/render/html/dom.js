// Building elements. Text only ever enters the page as text nodes, so no name can become markup.

import { patchChildren } from "./patch.js";

export const byId = (id) => document.getElementById(id);

const present = (children) => children.flat(Infinity).filter((child) => child !== null && child !== false);

/** `make("td.number", {title}, ...children)`. The properties are optional, and null and false children are skipped. */
export function make(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  if (classes.length) element.className = classes.join(" ");
  const properties = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(properties)) {
    if (name === "style") {
      for (const [property, setting] of Object.entries(value)) element.style.setProperty(property, setting);
    } else if (name.startsWith("on")) {
      element[name] = value;
    } else if (value !== null) {
      element.setAttribute(name, value);
    }
  }
  element.append(...present(children));
  return element;
}

/** Elements already there are kept and updated to match the given ones, so look the real ones up afterwards. */
export function fill(element, ...children) {
  const fresh = document.createDocumentFragment();
  for (const child of present(children)) fresh.append(child);
  patchChildren(element, [...fresh.childNodes]);
}

/** A button that looks like text. Its `key` tells it, and its row, from the others when the view is drawn again. */
export function action(key, onclick, ...children) {
  return make("button.plain", { type: "button", "data-key": key, onclick }, children);
}

/** A sentence whose `commands` are set as code. */
export const prose = (sentence) => sentence.split("`").map((part, index) => (index % 2 ? make("code", part) : part));

export function warningList(warnings) {
  const items = warnings.map((warning) => make("li", prose(warning)));
  return items.length > 0 && make("ul.warnings", { "aria-label": "Warnings" }, items);
}

export const notice = (...children) => make("p.notice", children);

export const heading = (title, aside = "") => make("h2", title, aside !== "" && make("small", aside));

const rowControl = (row) => row?.querySelector("button");

function moveAmongRows(event) {
  const row = event.target.closest("tr");
  const { firstElementChild: Home, lastElementChild: End } = row.parentElement;
  const rows = { ArrowUp: row.previousElementSibling, ArrowDown: row.nextElementSibling, Home, End };
  if (!Object.hasOwn(rows, event.key) || event.altKey || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  const control = rowControl(rows[event.key]);
  if (!control) return;
  event.target.tabIndex = -1;
  control.tabIndex = 0;
  control.focus();
}

/** On a narrow screen the minor cells go below their row, each with its column's name. True if there are any. */
function nameMinorCells(headings, rows) {
  const columns = [...headings.keys()].filter((column) => headings[column].matches(".minor"));
  for (const row of rows) for (const column of columns) row.cells[column].dataset.name = headings[column].textContent;
  return columns.length > 0;
}

/** A table is one stop for the Tab key, and arrows move among its rows. Headings that are strings head numbers. */
export function table(headings, rows) {
  const cells = headings.map((cell) => (typeof cell === "string" ? make("th.number", cell) : cell));
  const folds = nameMinorCells(cells, rows);
  const controls = rows.map(rowControl).filter(Boolean);
  const stop =
    controls.find((control) => control.dataset.key === document.activeElement.dataset.key) ??
    controls.find((control) => control.closest(".chosen")) ??
    controls[0];
  for (const control of controls) control.tabIndex = control === stop ? 0 : -1;
  const body = make("tbody", { onkeydown: moveAmongRows }, rows);
  // With no control to take the focus, keys could not scroll it sideways.
  return make(
    "div.scrolls",
    { tabindex: stop ? null : 0 },
    make(folds ? "table.folds" : "table", make("thead", make("tr", cells)), body),
  );
}

/** A column that a narrow screen has no room for beside the others. */
export function minor(cell) {
  const element = typeof cell === "string" ? make("th.number", cell) : cell;
  element.classList.add("minor");
  return element;
}

export const numberCell = (text) => make("td.number", text);

export function barCell(text, fraction) {
  return make("td.number.bar", { style: { "--share": `${Math.min(fraction || 0, 1) * 100}%` } }, text);
}

export function switchButtons(element, choices, chosen, choose) {
  const button = (name) =>
    make(
      "button",
      { type: "button", "data-key": name, "aria-pressed": name === chosen, onclick: () => choose(name) },
      name,
    );
  fill(element, choices.map(button));
}
