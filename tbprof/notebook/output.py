"""What %%tbprof shows under a cell: the findings, the lines that they name, and the page, open on its flame graph."""

from __future__ import annotations

import html
import linecache
import re
from collections.abc import Iterator
from typing import Any

from tbprof.analysis import words
from tbprof.analysis.profile_analysis import Analysis
from tbprof.block import counts
from tbprof.block.run import Run
from tbprof.render.first_screen import WIDTH, first_screen, shown_findings
from tbprof.render.html.report import to_html
from tbprof.render.style import Style
from tbprof.terminal import printable

_LEAST_SHARE = 0.01
_MOST_STATEMENTS = 10
_HEIGHT = 520
# The page keeps its view in its address. In a frame, that would otherwise be resolved against the notebook's.
# It is also first drawn before the frame has a width, and no resize event follows.
_OPEN_ON_FLAME = """<head><base href="about:srcdoc"><script>
history.replaceState(null, "", "#view=flame");
let width = 0;
new ResizeObserver(() => {
  if (width !== (width = innerWidth)) requestAnimationFrame(() => dispatchEvent(new Event("resize")));
}).observe(document.documentElement);
</script>"""


def _cell_titles(shell: Any, run: Run) -> dict[str, str]:
    """By path: a cell's code claims to be from a file that is never written."""
    names = {path: shell.compile.format_code_name(path) for _, path, _ in counts.functions(run._measured().records)}
    return {path: "cell " + re.sub(r"^\D*\[", "[", name[1]) for path, name in names.items() if name}


def _lines(analysis: Analysis, titles: dict[str, str], path: str, times: dict[int, int]) -> Iterator[str]:
    """The cell's costly statements, and the lines of any cell that a finding names."""
    whole = sum(times.values())
    costliest = sorted(times, key=lambda line: -times[line])[:_MOST_STATEMENTS]
    ranks: dict[tuple[str, int], list[str]] = {(path, n): [] for n in costliest if times[n] > _LEAST_SHARE * whole}
    for rank, finding in enumerate(analysis.findings[: shown_findings(analysis)], 1):
        for other, title in titles.items():
            if finding.function and finding.line and finding.function.file.endswith(title):
                ranks.setdefault((other, finding.line), []).append(str(rank))
    if ranks:
        yield from ("", "Lines (with the time of each statement of this cell)")
    for file, line in sorted(ranks, key=lambda place: (place[0] != path, titles.get(place[0], ""), place[1])):
        time = words.time(times[line]) if file == path and line in times else ""
        place = f"{titles.get(file, '')}:{line}"
        mark = f"  <- {', '.join(ranks[file, line])}" if ranks[file, line] else ""
        text = printable(f"{place:<14}{time:>8}  {linecache.getline(file, line).rstrip().expandtabs()}")
        yield text[: WIDTH - len(mark)] + mark


def for_cell(shell: Any, run: Run, path: str, times: dict[int, int]) -> dict[str, str]:
    """By media type. `times` has the time of each statement of the cell at `path`, by its first line."""
    titles = _cell_titles(shell, run)
    run._measured().records[1:1] = [("alias", {"path": file, "name": title}) for file, title in titles.items()]
    analysis = run._analyse()
    text = "\n".join([*first_screen(analysis, Style())[0], *_lines(analysis, titles, path, times)])
    page = html.escape(to_html(analysis).replace("<head>", _OPEN_ON_FLAME, 1))
    style = f"width: 100%; height: {_HEIGHT}px; margin-top: 1em; border: 1px solid #8884; resize: vertical"
    frame = f'<iframe title="tbprof: flame graph" sandbox="allow-scripts" style="{style}" srcdoc="{page}"></iframe>'
    return {"text/plain": text, "text/html": f'<pre class="tex2jax_ignore">{html.escape(text)}</pre>{frame}'}
