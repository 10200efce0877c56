// Asking `tbprof view` for newer data while the run goes on.

import { sparingSelectedText } from "./patch.js";

const ASK_EVERY = 1000;
const LONGEST_RETRY = 5000;
// A large recording takes the server a while to load.
const PATIENCE = 60_000;

const pause = (milliseconds) =>
  new Promise((resolve) => {
    setTimeout(resolve, milliseconds);
  });

/** Null if there is nothing newer. */
async function newerThan(version) {
  const response = await fetch(`data.json?after=${version}`, { signal: AbortSignal.timeout(PATIENCE) });
  if (!response.ok) throw new Error(`status ${response.status}`);
  return response.status === 204 ? null : response.json();
}

/** Calls `show(data)` with each newer version until the run ends, and `tell(connected)` after each try. */
export async function follow({ live, version }, show, tell) {
  let latest = { live, version };
  let failures = 0;
  // Selected text was left as it stood, and no later version may come to put it right.
  let spared = false;
  document.addEventListener("selectionchange", () => {
    if (!spared || !getSelection().isCollapsed) return;
    spared = false;
    show(latest);
  });
  while (latest.live && latest.version) {
    await pause(Math.min(ASK_EVERY * (1 + failures), LONGEST_RETRY));
    if (document.hidden) continue;
    const newer = await newerThan(latest.version).catch(() => undefined);
    failures = newer === undefined ? failures + 1 : 0;
    tell(failures === 0);
    if (!newer) continue;
    // What is being dragged or clicked must not move from under the pointer.
    while (document.querySelector(":active")) await pause(100);
    latest = newer;
    spared = !getSelection().isCollapsed;
    sparingSelectedText(() => show(newer));
  }
}
