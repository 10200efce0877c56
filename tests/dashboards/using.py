"""What the visits to the dashboards have in common."""

import re
from importlib.metadata import version


def release(package):
    """Its major and minor version, for the features that the older releases lack."""
    return tuple(map(int, version(package).split(".")[:2]))


def click(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def answer(page, start):
    """Wait for the text `START: ...`, and return all of it."""
    # Not inner_text(), which is empty while Panel hides a new pane to load its styles.
    return page.get_by_text(re.compile(rf"^\s*{re.escape(start)}:")).first.text_content().strip()


def press(page, name, start):
    click(page, name)
    return answer(page, start)


def row(report, route):
    (found,) = (each for each in report["routes"] if each["route"] == route)
    return found


def errors(report):
    return {each["route"]: each["errors"] for each in report["routes"] if each["errors"] and each["kind"] != "http"}
