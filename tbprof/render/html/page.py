"""Puts a template, its styles, its scripts and its data in one file that needs nothing else."""

import base64
import hashlib
import json
import re
from pathlib import Path
from typing import Any

_FOLDER = Path(__file__).parent
_STYLES = ("base.css", "views.css", "flame.css")
# The scripts are modules so that each can be linted alone. Browsers load no modules from a file: URL, so they are
# joined into one, which is why their top-level names must all differ.
_IMPORT = re.compile(r'^import \{[^}]*\} from "\./([\w-]+\.js)";\n', re.MULTILINE)
_EXPORT = re.compile(r"^export ", re.MULTILINE)
_SLOT = re.compile(r"\{\{(\w+)\}\}")


def _read(name: str) -> str:
    return (_FOLDER / name).read_text(encoding="utf-8")


def _joined(name: str, done: set[str]) -> str:
    """The script after all that it imports."""
    if name in done:
        return ""
    done.add(name)
    source = _read(name)
    return "".join(_joined(other, done) for other in _IMPORT.findall(source)) + _EXPORT.sub("", _IMPORT.sub("", source))


def _digest(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


def as_json(data: dict[str, Any]) -> str:
    """Without a "<", nothing in it can end the script element that holds it."""
    return json.dumps(data, separators=(",", ":"), allow_nan=False, check_circular=False).replace("<", "\\u003c")


def assemble(name: str, data: dict[str, Any], *, calls_home: bool = False) -> str:
    """`name`.html with `name`.js. Only a page that `calls_home` may make requests, and then only to its own server."""
    script = _joined(f"{name}.js", set())
    style = "".join(map(_read, _STYLES))
    policy = f"default-src 'none'; script-src {_digest(script)}; style-src {_digest(style)}; img-src data:"
    slots = {
        "policy": policy + "; connect-src 'self'" * calls_home,
        "style": style,
        "flame": _read("flame.html"),
        "data": as_json(data),
        "script": script,
    }
    return _SLOT.sub(lambda slot: slots[slot[1]], _read(f"{name}.html"))
