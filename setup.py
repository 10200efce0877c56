"""Builds the optional C tracer. Everything else is declared in pyproject.toml."""

import sysconfig
from glob import glob

from setuptools import Extension, setup

tracer = Extension(
    "tbprof.agent._tracer",
    sources=sorted(glob("tbprof/agent/c/**/*.c", recursive=True)),
    depends=sorted(glob("tbprof/agent/c/**/*.h", recursive=True)),
    include_dirs=["tbprof/agent/c"],
    extra_compile_args=["-O2", "-std=gnu11", "-fvisibility=hidden"],
    optional=True,
)
# The tracer relies on the GIL to keep its one tree consistent.
free_threaded = sysconfig.get_config_var("Py_GIL_DISABLED")
setup(ext_modules=[] if free_threaded or not tracer.sources else [tracer])
