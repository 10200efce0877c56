// Drawing the page again may remove, hide or disable the control that has the focus. Keys must go on from near it.

import { byId } from "./dom.js";

const isUsable = (element) => element.isConnected && element.getClientRects().length > 0 && !element.disabled;

function giveFocus(element) {
  if (!element.matches("[tabindex], a[href], button")) element.tabIndex = -1;
  element.focus({ preventScroll: true });
}

/** What a link into the view has opened, or else the view itself. */
function leadOfView() {
  const leads = ["unit", "function-detail", "flame-scroller", "tracks"].map(byId);
  return [...leads, ...document.querySelectorAll("main > section")].find((lead) => lead && isUsable(lead));
}

export function keepingFocus(draw) {
  const around = [];
  for (let element = document.activeElement; element !== document.body && element; element = element.parentElement) {
    around.push(element);
  }
  draw();
  if (!around.length || (document.activeElement !== document.body && isUsable(document.activeElement))) return;
  const nearest = around.find(isUsable);
  giveFocus((nearest.matches("main, #notices") && leadOfView()) || nearest);
}

/** After "Show more": to the first of the new rows, which is number `place` of those that `selector` finds. */
export function focusRow(selector, place) {
  const row = document.querySelectorAll(selector)[place];
  if (row) giveFocus(row.querySelector("a, button") ?? row);
}
