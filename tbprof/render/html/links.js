// The settings that open one thing. Each drops any search, filter or clock under which that thing would be hidden.

import { sumUp } from "./frames.js";
import { NAME, START } from "./items.js";

/** Picks a route or an activity, or with null the whole run. */
export function under(scope) {
  return {
    route: null,
    activity: null,
    zoom: null,
    unit: null,
    step: null,
    statement: null,
    search: null,
    match: null,
    ...(scope && scope.kind !== "all" && { [scope.kind]: scope.name }),
  };
}

export const toView = (view, scope) => ({ ...under(scope), view, function: null, line: null });

export function toUnit({ data, scope }, item) {
  const isShown = [data.timeline.names[item[NAME]], "requests"].includes(scope.name);
  return { ...under(isShown ? scope : null), view: "timeline", unit: item[START], from: null, to: null };
}

/** Opens a function's row. `measure` is the name of the one whose figure was picked. */
export function toFunction({ data, functions }, number, scope, measure) {
  const { idlers, busy } = scope ?? data.scopes[0];
  const isOnlyIdle = idlers.includes(number) && !busy.some((row) => row[0] === number);
  return {
    ...toView("functions", scope),
    function: functions[number].key,
    clock: measure === data.measure ? null : measure,
    ...(isOnlyIdle && { idle: "1" }),
  };
}

/** A search for this whole name, and not for the names that contain it. */
export const exactly = (name) => `"${name}"`;

/** Marks a function's frames, under the first clock that gives them a width. Null if the graph has none. */
export function toFrames({ data, tree, scope, measure, measures }, about) {
  const root = tree.frames.findIndex(({ key }) => key === `${scope.kind} ${scope.name}`);
  const isUnderRoot = (node) => node === root || (node > root && isUnderRoot(tree.parents[node]));
  const nodes = [...tree.frames.keys()].filter((node) => tree.frames[node] === about && isUnderRoot(node));
  const hasWidth = (name) => {
    const totals = sumUp(tree, data.flame.own[name] ?? []);
    return nodes.some((node) => totals[node] > 0);
  };
  const clock = [measure, ...measures].find(({ name }) => hasWidth(name))?.name;
  const isOnlyIdle = clock === "wall" && data.flame.own.busy && !hasWidth("busy");
  const whole = { zoom: null, from: null, to: null };
  const settings = { view: "flame", search: exactly(about.key), ...whole, ...(isOnlyIdle && { idle: "1" }) };
  return clock ? { ...settings, clock: clock === data.measure ? null : clock } : null;
}
