"""How soon profile.html is usable on the demo's recording, and how large it grows with 100,000 requests.

Needs Playwright, and Chromium on PATH.
"""

import random
import shutil
import statistics
import subprocess
import tempfile
from pathlib import Path

from harness import TBPROF
from playwright.sync_api import sync_playwright

from tbprof.analysis.profile_analysis import Analysis
from tbprof.model import Event, Units
from tbprof.recording.load import load
from tbprof.render.html.report import to_html

REQUESTS = 100_000
ROUNDS = 5
VIEWS = ("flame", "functions", "source", "timeline", "overview")
# A task queued from an animation frame runs once that frame is painted.
PAINTED = "new Promise(done => requestAnimationFrame(() => setTimeout(() => done(performance.now()))))"
SWITCH = f"""async view => {{
    const began = performance.now();
    await new Promise(done => {{ addEventListener("hashchange", done); location.hash = "view=" + view; }});
    return await {PAINTED} - began;
}}"""


def with_more_requests(folder):
    """The run goes on as it began, with a collection for each request."""
    profile = load(folder)
    chance = random.Random(0)
    real, now = list(profile.units), profile.elapsed
    profile.units = Units(real)
    while len(profile.units) < REQUESTS:
        unit = chance.choice(real)
        profile.units.append(unit._replace(start=now, duration=unit.duration + chance.randrange(100_000)))
        profile.events.append(Event("gc", "generation 0", unit.process, unit.thread_id, now, chance.randrange(10**6)))
        now += unit.duration
    profile.elapsed = now
    return to_html(Analysis(profile))


def milliseconds(browser, path):
    """From the start of loading until the first view is painted, and the slowest switch to another, in a new tab."""
    with browser.new_page(viewport={"width": 1360, "height": 900}) as page:
        page.goto(path.as_uri())
        return page.evaluate(PAINTED), max(page.evaluate(SWITCH, view) for view in VIEWS)


def main():
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        folder = Path(scratch)
        subprocess.run([*TBPROF, "demo", "--host=127.0.0.1"], cwd=folder, capture_output=True, check=True)
        pages = {"an empty page": "empty.html", "the demo": "profile.html", f"{REQUESTS:,} requests": "large.html"}
        (folder / "empty.html").write_text("<p>empty")
        (folder / "large.html").write_text(with_more_requests(folder), encoding="utf-8")
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-gpu"])
        rounds = [[milliseconds(browser, folder / name) for name in pages.values()] for _ in range(ROUNDS)]
        for (title, name), times in zip(pages.items(), zip(*rounds, strict=True), strict=True):
            opening, switching = map(statistics.median, zip(*times, strict=True))
            size = (folder / name).stat().st_size / 1e6
            print(f"{title}: {size:.1f} MB, opens in {opening:.0f} ms, slowest change of view {switching:.0f} ms")


if __name__ == "__main__":
    main()
