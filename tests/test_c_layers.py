"""The shape of the C extension: includes point one way, and two files alone know CPython's versions and insides."""

import re
from collections import defaultdict
from graphlib import TopologicalSorter

from support import ROOT

FOLDER = ROOT / "tbprof" / "agent" / "c"
SOURCES = {path.relative_to(FOLDER).as_posix(): path.read_text() for path in FOLDER.rglob("*.[ch]")}
# A folder may include its own files and those of the lines below its own.
LAYERS = [
    {"module"},
    {"lines", "shims", "queues"},
    {"tracer", "sampler", "scripted"},
    {"yappi"},
    {"recorder"},
    {"common"},
    {"internals"},
    {"compat"},
]
VERSION_TEST_OR_PRIVATE_NAME = re.compile(
    r"PY_\w+_VERSION|PY_VERSION_HEX|SINCE_3|\b_Py\w+|Py_BUILD_CORE|internal/"
    r"|(->|\.)(f_\w+|gi_\w+|_co_\w+|c_(profile|trace)\w+|cframe|use_tracing|tracing)\b|PyThreadState_Get\(\)->"
)


def includes():
    """A .c file and its header count as one."""
    graph = defaultdict(set)
    for name, text in SOURCES.items():
        graph[name[:-2]] |= set(re.findall(r'#include "(.+)\.h"', text)) - {name[:-2]}
    assert "recorder/record" in graph["tracer/gaps"]
    return graph


def test_no_files_include_each_other_in_a_circle():
    TopologicalSorter(includes()).prepare()


def test_folders_include_only_those_below_them():
    depth = {folder: index for index, layer in enumerate(LAYERS) for folder in layer}
    edges = {(name.split("/")[0], other.split("/")[0]) for name, others in includes().items() for other in others}
    assert [(upper, lower) for upper, lower in edges if upper != lower and depth[upper] >= depth[lower]] == []


def test_only_compat_tests_versions_or_uses_private_names():
    found = {name for name, text in SOURCES.items() if VERSION_TEST_OR_PRIVATE_NAME.search(text)}
    assert found == {"compat.h", "internals.c"}
