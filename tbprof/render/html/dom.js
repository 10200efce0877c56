// Building elements. Text only ever enters the page as text nodes, so no name can become markup.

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

export function fill(element, ...children) {
  element.replaceChildren(...present(children));
}

/** A button that looks like text. Its `key` lets it keep the focus when the view is drawn again. */
export function action(key, onclick, ...children) {
  return make("button.plain", { type: "button", "data-key": key, onclick }, children);
}

export function keepingFocus(draw) {
  const key = document.activeElement?.dataset?.key;
  draw();
  if (key && !document.activeElement?.dataset?.key) {
    document.querySelector(`[data-key="${CSS.escape(key)}"]`)?.focus({ preventScroll: true });
  }
}

/** A sentence whose `commands` are set as code. */
export const prose = (sentence) => sentence.split("`").map((part, index) => (index % 2 ? make("code", part) : part));

export function warningList(warnings) {
  const items = warnings.map((warning) => make("li", prose(warning)));
  return items.length > 0 && make("ul.warnings", { "aria-label": "Warnings" }, items);
}

export const heading = (title, aside = "") => make("h2", title, aside !== "" && make("small", aside));

/** Headings that are strings make columns of numbers. */
export function table(headings, rows) {
  const cells = headings.map((cell) => (typeof cell === "string" ? make("th.number", cell) : cell));
  return make("div.scrolls", make("table", make("thead", make("tr", cells)), make("tbody", rows)));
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
