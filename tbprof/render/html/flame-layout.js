// Where each frame of a flame graph goes.

const NARROWEST_FRAME = 2;
// A server's threads and middleware make some twenty frames that only pass time on, and would fill the screen.
const PASSES_ON = 0.97;
const FEWEST_FOLDED = 4;
const KEPT_BELOW_FOLD = 2;
export const CALLERS_IN_SIGHT = 6;

/** `first`, and the frames below it that have nearly all of its time. */
function plateau({ tree, totals }, first, mayFold) {
  const nodes = [];
  let node = first;
  while (node !== undefined && mayFold(tree.frames[node])) {
    nodes.push(node);
    node = tree.children[node].find((child) => totals[child] >= PASSES_ON * totals[first]);
  }
  return nodes;
}

/** The way to a zoomed frame, at full width, with the distant callers in one box. */
function callerBoxes({ tree, root }, zoomed, mayFold) {
  const boxes = [];
  for (let node = zoomed; node !== root; node = tree.parents[node]) boxes.unshift({ node: tree.parents[node] });
  const first = boxes.findIndex(({ node }) => mayFold(tree.frames[node]));
  let end = first;
  while (end >= 0 && end < boxes.length - CALLERS_IN_SIGHT && mayFold(tree.frames[boxes[end].node])) end++;
  if (end - first >= FEWEST_FOLDED) {
    const folded = boxes.slice(first, end).map(({ node }) => node);
    boxes.splice(first, folded.length, { node: folded[0], folded });
  }
  return boxes.map((box, depth) => ({ ...box, depth, left: 0, width: 1, caller: true }));
}

/**
 * The boxes to draw, by node: the callers of `zoomed` at full width, and below it what is wide enough to see.
 * A box with `folded` stands for all those nodes. Zooming to it unfolds it.
 */
export function layOut(graph, zoomed, pixels, mayFold) {
  const { tree, totals } = graph;
  const callers = callerBoxes(graph, zoomed, mayFold);
  const boxes = new Map(callers.map((box) => [box.node, box]));
  const unfolded = new Set(plateau(graph, zoomed, mayFold));
  const pending = [{ node: zoomed, depth: callers.length, left: 0, width: 1 }];
  while (pending.length) {
    const box = pending.pop();
    boxes.set(box.node, box);
    let below = tree.children[box.node];
    const wrappers = unfolded.has(box.node) ? [] : plateau(graph, box.node, mayFold);
    if (wrappers.length >= FEWEST_FOLDED + KEPT_BELOW_FOLD) {
      box.folded = wrappers.slice(0, -KEPT_BELOW_FOLD);
      below = [wrappers.at(-KEPT_BELOW_FOLD)];
    }
    let { left } = box;
    for (const node of [...below].sort((a, b) => totals[b] - totals[a])) {
      const width = totals[node] / totals[zoomed];
      if (!(width * pixels >= NARROWEST_FRAME)) break;
      pending.push({ node, depth: box.depth + 1, left, width });
      left += width;
    }
  }
  return boxes;
}
