"""A folder that Python imports as a TensorBoard checkout, with the files that Bazel would generate taken from a wheel.

TensorBoard finds its web files beside its modules, so the two sets of files must be in one tree. That tree holds
bytecode without source: such a module keeps the path that it was compiled under, and so profiles and tracebacks point
at the checkout, while Python has no cache to write there.
"""

import json
import os
import subprocess
from collections.abc import Iterator
from pathlib import Path, PurePath

from tbprof.errors import UserError

_VENDOR = "_vendor"
_NEVER_IMPORTED = ("__pycache__", "node_modules")
# The server's own Python runs this, as bytecode suits one version only. A file with a syntax error fails only if it is
# imported, as it would without tbprof.
_COMPILE = """
import json, py_compile, sys
for source, module in json.load(sys.stdin):
    try:
        py_compile.compile(source, module + "c", doraise=True)
    except py_compile.PyCompileError:
        with open(module, "w") as stub:
            stub.write("compile(open({0!a}, 'rb').read(), {0!a}, 'exec')".format(source))
"""


def lay_out(package: Path, wheel: Path, interpreter: str, folder: Path) -> None:
    """Fill `folder`, which is to go on the path. `package` and `wheel` are both folders named tensorboard."""
    sources = {"tensorboard" / name: wheel / name for name in _files(wheel) if _is_generated(name)}
    sources |= {"tensorboard" / name: package / name for name in _files(package)}
    # A checkout imports bleach by that name. Bazel would give it the release that the wheel has under _vendor.
    sources |= {name: wheel / _VENDOR / name for name in _files(wheel / _VENDOR) if len(name.parts) == 2}

    modules = []
    for name, source in sources.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        if name.suffix != ".py":
            (folder / name).symlink_to(source)
        elif not name.stem.endswith("_test") and source.exists():
            modules.append((str(source), str(folder / name)))
    done = subprocess.run(
        [interpreter, "-I", "-S", "-W", "ignore", "-c", _COMPILE],
        input=json.dumps(modules),
        capture_output=True,
        text=True,
        errors="replace",
    )
    if done.returncode:
        reason = done.stderr.strip().rpartition("\n")[2]
        raise UserError(f"cannot compile the Python files of {package}: {reason}")


def _is_generated(name: PurePath) -> bool:
    """Whether Bazel generates this file. Others are not taken from the wheel, as the checkout may have deleted them."""
    return (
        name.suffix != ".py"
        or name.parts[0] == _VENDOR
        or name.name == "__init__.py"
        or name.name.endswith(("_pb2.py", "_pb2_grpc.py"))
    )


def _files(root: Path) -> Iterator[PurePath]:
    for folder, subfolders, names in os.walk(root):
        # Cargo marks its build folder with this file.
        if "CACHEDIR.TAG" in names:
            subfolders.clear()
            continue
        subfolders[:] = [name for name in subfolders if name not in _NEVER_IMPORTED]
        inside = PurePath(folder).relative_to(root)
        yield from (inside / name for name in names if not name.endswith(".pyc"))
