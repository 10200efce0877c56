// The flame graph of the report and of a diff: zoom, search and keys. Callers give the colours and figures.

import { byId, fill, make, prose } from "./dom.js";
import { CALLERS_IN_SIGHT, layOut } from "./flame-layout.js";
import { percent } from "./format.js";
import { matchedTotal } from "./frames.js";
import { bindCheckbox, bindSearch, change, setting } from "./state.js";
import { hideTooltip, showTooltip } from "./tooltip.js";

const ROW_HEIGHT = 20;
const NARROWEST_LABEL = 28;

let cursorId = null;
let scrolledFor = null;

function zoomedNode({ tree, totals, root }) {
  const node = tree.ids.indexOf(Number.parseInt(setting("zoom"), 36));
  let above = node;
  while (above > root) above = tree.parents[above];
  return above === root && totals[node] > 0 ? node : root;
}

function caption({ frames }, { node, folded }) {
  if (!folded) return frames[node];
  const place = `${frames[node].title} to ${frames[folded.at(-1)].title}`;
  return { title: `⋯ ${folded.length} frames`, place: `${place}. Zoom in to unfold them.` };
}

function frameElement(graph, box, pixels, matches) {
  const frame = graph.tree.frames[box.node];
  const element = document.createElement("div");
  element.className = `frame ${box.folded ? "folded" : frame.origin}`;
  element.classList.toggle("caller", Boolean(box.caller));
  if (matches) element.classList.add(matches(frame) ? "match" : "miss");
  Object.assign(element.dataset, { node: box.node, key: graph.tree.ids[box.node] });
  Object.assign(element.style, {
    top: `${box.depth * ROW_HEIGHT}px`,
    left: `${box.left * 100}%`,
    width: `calc(${box.width * 100}% - 1px)`,
  });
  if (box.width * pixels >= NARROWEST_LABEL) element.textContent = caption(graph.tree, box).title;
  if (!box.folded) graph.paint(box.node, element);
  return element;
}

function neighbour(boxes, from, key) {
  const row = (depth) => [...boxes.values()].filter((box) => box.depth === depth).sort((a, b) => a.left - b.left);
  const middle = (box) => box.left + box.width / 2;
  const within = (inner, outer) => middle(inner) > outer.left && middle(inner) < outer.left + outer.width;
  if (key === "ArrowUp") return row(from.depth - 1).find((box) => within(from, box));
  if (key === "ArrowDown") return row(from.depth + 1).find((box) => within(box, from));
  const beside = row(from.depth);
  return beside[beside.indexOf(from) + (key === "ArrowLeft" ? -1 : 1)];
}

function listen(graph, boxes, zoomed) {
  const { tree, root } = graph;
  const scroller = byId("flame-scroller");
  const zoomTo = (node) => {
    cursorId = tree.ids[node];
    if (node !== zoomed) change({ zoom: node === root ? null : tree.ids[node].toString(36) });
  };
  // Of a fold's figures, only the total is that of all its frames.
  const factsOf = (box) => graph.facts(box.node).slice(0, box.folded ? 1 : Infinity);
  let cursor;
  const pointAt = (box) => {
    cursor?.element.classList.remove("cursor");
    cursor = box;
    cursorId = tree.ids[box.node];
    box.element.classList.add("cursor");
    const { title, place } = caption(tree, box);
    const facts = factsOf(box).map(([name, value]) => make("span.fact", `${name} `, make("b", value)));
    fill(byId("flame-status"), make("strong", title), " ", facts, make("code.muted", place));
    fill(byId("flame-actions"), !box.folded && (graph.actions?.(box.node) ?? null));
  };
  pointAt(boxes.get(tree.ids.indexOf(cursorId)) ?? boxes.get(zoomed));

  const boxAt = (event) => boxes.get(Number(event.target.dataset.node));
  scroller.onclick = (event) => boxAt(event) && zoomTo(boxAt(event).node);
  scroller.onpointerleave = hideTooltip;
  scroller.onpointermove = (event) => {
    const box = boxAt(event);
    if (box) showTooltip(event, caption(tree, box).title, caption(tree, box).place, factsOf(box));
    else hideTooltip();
  };
  scroller.onkeydown = (event) => {
    if (event.altKey || event.ctrlKey || event.metaKey) return;
    if (event.key.startsWith("Arrow")) {
      pointAt(neighbour(boxes, cursor, event.key) ?? cursor);
      cursor.element.scrollIntoView({ block: "nearest" });
    } else if (event.key === "Enter" || event.key === " ") zoomTo(cursor.node);
    else return;
    event.preventDefault();
  };
  byId("flame-reset").disabled = zoomed === root;
  byId("flame-reset").onclick = () => zoomTo(root);
}

export const zoomOut = () => byId("flame-reset").click();

/**
 * `graph` has the `tree`, each node's `totals` for its width, a way to `spell` one, the `root` to start from, an
 * `estimate` notice or null, and for a node: `paint(node, element)`, `facts(node)` as pairs of text, and optionally
 * `actions(node)`.
 */
export function drawFlame(graph) {
  const scroller = byId("flame-scroller");
  const canvas = byId("flame-frames");
  byId("flame-estimate").hidden = !graph.estimate;
  fill(byId("flame-estimate"), prose(graph.estimate ?? ""));

  const zoomed = zoomedNode(graph);
  const matches = bindSearch(byId("flame-search"), "search");
  const pixels = canvas.clientWidth;
  const everyFrame = bindCheckbox(byId("flame-every"), "unfold");
  const mayFold = (frame) => !everyFrame && frame.origin !== "heading" && !matches?.(frame);
  const boxes = layOut(graph, zoomed, pixels, mayFold);
  const shown = [...boxes.values()];
  fill(
    canvas,
    shown.map((box) => frameElement(graph, box, pixels, matches)),
  );
  [...canvas.children].forEach((element, index) => (shown[index].element = element));
  const deepest = shown.reduce((most, box) => Math.max(most, box.depth), 0);
  canvas.style.height = `${(deepest + 1) * ROW_HEIGHT}px`;

  const matched = matches ? matchedTotal(graph, zoomed, matches) : 0;
  const found = `${graph.spell(matched)} in matching frames, ${percent(matched / graph.totals[zoomed])} of this view`;
  fill(byId("flame-matched"), matches && (matched ? found : "No frame matches"));
  if (scrolledFor !== graph.tree.ids[zoomed]) {
    scrolledFor = graph.tree.ids[zoomed];
    cursorId = scrolledFor;
    const { depth } = boxes.get(zoomed);
    scroller.scrollTop = depth > 2 * CALLERS_IN_SIGHT ? (depth - CALLERS_IN_SIGHT) * ROW_HEIGHT : 0;
  }
  listen(graph, boxes, zoomed);
}
