import { byId, fill, make } from "./dom.js";

const TOOLTIP_GAP = 14;

/** `facts` are pairs of a name and a value. */
export function showTooltip(pointer, title, place, facts) {
  const tooltip = byId("tooltip");
  const list = facts.map(([name, value]) => [make("dt", name), make("dd", value)]);
  fill(tooltip, make("strong", title), place !== "" && make("code", place), make("dl", list));
  tooltip.hidden = false;
  const left = Math.min(pointer.clientX + TOOLTIP_GAP, document.documentElement.clientWidth - tooltip.offsetWidth - 8);
  const below = pointer.clientY + TOOLTIP_GAP;
  const top = below + tooltip.offsetHeight < innerHeight ? below : pointer.clientY - TOOLTIP_GAP - tooltip.offsetHeight;
  tooltip.style.translate = `${Math.max(left, 0)}px ${Math.max(top, 0)}px`;
}

export function hideTooltip() {
  byId("tooltip").hidden = true;
}
