// The view lives in the URL's fragment, so a link, a reload and the Back button all bring it back.

import { byId } from "./dom.js";
import { keepingFocus } from "./focus.js";

const VISITED = "visited";

let redrawPage = () => {};

const fragment = () => new URLSearchParams(location.hash.slice(1));

export const setting = (name) => fragment().get(name);

/** A null or empty value removes its setting. */
export function linkTo(changes) {
  const settings = fragment();
  for (const [name, value] of Object.entries(changes)) {
    if (value === null || value === "") settings.delete(name);
    else settings.set(name, value);
  }
  return `#${settings}`;
}

/** Small steps, such as each letter of a search, `replace` the last entry in the history. */
export function change(changes, { replace = false } = {}) {
  history[replace ? "replaceState" : "pushState"](VISITED, "", linkTo(changes));
  redrawPage();
}

/** A test of a function or a frame, or null for an empty search. Text in double quotes must be the whole name. */
export function matcher(query) {
  const [, whole] = /^"(.+)"$/s.exec(query.trim()) ?? [];
  if (whole) return ({ key, name }) => key === whole || name === whole;
  const part = query.trim().toLowerCase();
  return part ? ({ text }) => text.includes(part) : null;
}

export function bindSearch(input, name) {
  const wanted = setting(name) ?? "";
  if (input.value !== wanted) input.value = wanted;
  input.oninput = () => change({ [name]: input.value }, { replace: true });
  input.onkeydown = (event) => {
    if (!["Escape", "Enter"].includes(event.key) || event.isComposing) return;
    event.preventDefault();
    if (event.key === "Escape") change({ [name]: null }, { replace: true });
    input.closest("section").querySelector("[role=application], tbody [tabindex='0']")?.focus();
  };
  return matcher(wanted);
}

export function bindCheckbox(input, name) {
  input.checked = setting(name) === "1";
  input.onchange = () => change({ [name]: input.checked ? "1" : null });
  return input.checked;
}

const prefersDark = matchMedia("(prefers-color-scheme: dark)");

let theme = setting("theme");

/** Changing the theme is not a step in the history, so Back keeps the present theme. */
function applyTheme() {
  const returned = history.state === VISITED;
  if (!returned) theme = setting("theme") ?? theme;
  if (theme !== setting("theme")) history.replaceState(VISITED, "", linkTo({ theme }));
  else if (!returned) history.replaceState(VISITED, "");
  const dark = theme ? theme === "dark" : prefersDark.matches;
  document.documentElement.dataset.theme = dark ? "dark" : "light";
  byId("theme").textContent = dark ? "Light" : "Dark";
  byId("theme").onclick = () => {
    theme = dark ? "light" : "dark";
    redrawPage();
  };
}

/** Calls `draw(retraced)` now and after every change. `retraced` is true after Back or Forward. */
export function start(draw, shortcuts) {
  const keys = {
    t: () => byId("theme").click(),
    "/": () => document.querySelector("section:not([hidden]) input[type=search]")?.focus(),
    ...shortcuts,
  };
  redrawPage = (event) => {
    const retraced = event?.type === "popstate" && history.state === VISITED;
    applyTheme();
    byId("tooltip").hidden = true;
    keepingFocus(() => draw(retraced));
    // What is scrolled into sight must clear the header, whose height depends on how it wraps.
    document.documentElement.style.setProperty("--header", `${document.querySelector("header").offsetHeight}px`);
  };
  addEventListener("popstate", redrawPage);
  addEventListener("resize", redrawPage);
  prefersDark.addEventListener("change", redrawPage);
  addEventListener("keydown", (event) => {
    const taken = event.defaultPrevented || event.target.matches("input[type=search], select");
    if (taken || event.ctrlKey || event.metaKey || event.altKey || !Object.hasOwn(keys, event.key)) return;
    event.preventDefault();
    keys[event.key]();
  });
  redrawPage();
}
