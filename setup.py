"""Builds the C extensions: one measures, and one adds up recordings. Everything else is in pyproject.toml."""

import sys
import sysconfig
from glob import glob

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.errors import CCompilerError, ExecError, PlatformError

NEEDS_GIL = "tbprof cannot measure a free-threaded Python: install it with a standard build of CPython."
NEEDS_COMPILER = (
    "tbprof's C extension could not be built: install a C compiler and Python's headers "
    "(`apt install gcc python3-dev`, `dnf install gcc python3-devel` or `xcode-select --install`), and try again."
)


class BuildExtension(build_ext):
    def run(self):
        # The GIL is what keeps the recorder's data consistent.
        if sysconfig.get_config_var("Py_GIL_DISABLED"):
            sys.exit(NEEDS_GIL)
        self.define = [*(self.define or []), ("TBPROF_VERSION", f'"{self.distribution.get_version()}"')]
        try:
            super().run()
        except (CCompilerError, ExecError, PlatformError) as error:
            sys.exit(f"{error}\n{NEEDS_COMPILER}")


FLAGS = ["-O2", "-std=gnu11", "-fvisibility=hidden"]
tracer = Extension(
    "tbprof.agent._tracer",
    sources=sorted(glob("tbprof/agent/c/**/*.c", recursive=True)),
    depends=["tbprof/agent/__init__.py", *sorted(glob("tbprof/agent/c/**/*.h", recursive=True))],
    include_dirs=["tbprof/agent/c"],
    extra_compile_args=FLAGS,
)
columns = Extension(
    "tbprof.model._columns",
    sources=sorted(glob("tbprof/model/c/*.c")),
    depends=sorted(glob("tbprof/model/c/*.h")),
    extra_compile_args=FLAGS,
)
setup(ext_modules=[tracer, columns], cmdclass={"build_ext": BuildExtension})
