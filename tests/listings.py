"""Reads the listings of `tbprof lines`."""


def by_text(run, column):
    """So that the tests need no line numbers."""
    counted = {}
    for row in run.report()["lines"]:
        text = (run.folder / row["file"]).read_text().split("\n")[row["line"] - 1].strip()
        counted[text] = counted.get(text, 0) + row[column]
    return counted


def hits(run):
    return by_text(run, "hits")


def picking(*names):
    return [f"--function={name}" for name in names]
