// The view lives in the URL's fragment, so a link, a reload and the Back button all bring it back.

import { byId, keepingFocus } from "./dom.js";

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
  history[replace ? "replaceState" : "pushState"](null, "", linkTo(changes));
  redrawPage();
}

export function bindSearch(input, name) {
  const wanted = setting(name) ?? "";
  if (input.value !== wanted) input.value = wanted;
  input.oninput = () => change({ [name]: input.value }, { replace: true });
  return wanted.trim().toLowerCase();
}

export function bindCheckbox(input, name) {
  input.checked = setting(name) === "1";
  input.onchange = () => change({ [name]: input.checked ? "1" : null });
  return input.checked;
}

const prefersDark = matchMedia("(prefers-color-scheme: dark)");

function applyTheme() {
  const dark = setting("theme") ? setting("theme") === "dark" : prefersDark.matches;
  document.documentElement.dataset.theme = dark ? "dark" : "light";
  byId("theme").textContent = dark ? "Light" : "Dark";
  byId("theme").onclick = () => change({ theme: dark ? "light" : "dark" }, { replace: true });
}

/** Draw now and after every change. `shortcuts` maps keys to functions. Returns a function that draws again. */
export function start(draw, shortcuts) {
  const keys = {
    t: () => byId("theme").click(),
    "/": () => document.querySelector("section:not([hidden]) input[type=search]")?.focus(),
    ...shortcuts,
  };
  redrawPage = () => {
    applyTheme();
    byId("tooltip").hidden = true;
    keepingFocus(draw);
  };
  addEventListener("popstate", redrawPage);
  addEventListener("resize", redrawPage);
  prefersDark.addEventListener("change", redrawPage);
  addEventListener("keydown", (event) => {
    const typing = event.target.matches("input[type=search], select");
    if (typing && ["Escape", "Enter"].includes(event.key) && event.target.matches("input")) {
      event.target.closest("section").querySelector("[role=application], tbody button")?.focus();
      if (event.key === "Enter") event.preventDefault();
    }
    if (typing || event.ctrlKey || event.metaKey || event.altKey || !Object.hasOwn(keys, event.key)) return;
    event.preventDefault();
    keys[event.key]();
  });
  redrawPage();
  return redrawPage;
}
