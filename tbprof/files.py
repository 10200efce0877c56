"""Writing a file so that readers see the old content or the new, never a part."""

import contextlib
import os
from pathlib import Path

from tbprof.errors import UserError


def write_atomically(path: Path, content: str | bytes) -> None:
    data = content.encode("utf-8", "backslashreplace") if isinstance(content, str) else content
    scratch = path.with_name(f".{path.name}.{os.getpid()}.tmp")
    try:
        if path.exists() and not path.is_file():
            # A device or pipe, such as /dev/stdout, must be written to and never replaced.
            path.write_bytes(data)
            return
        scratch.write_bytes(data)
        scratch.replace(path)
    except OSError as error:
        raise UserError(f"cannot write {path}: {error.strerror}") from error
    finally:
        with contextlib.suppress(OSError):
            scratch.unlink()
