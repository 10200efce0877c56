"""Decides what a recording command launches."""

from dataclasses import dataclass
from pathlib import Path

from tbprof.errors import UserError
from tbprof.targets.bazel import TENSORBOARD_LABEL, bazel_target, in_tensorboard_checkout
from tbprof.targets.command import command_target
from tbprof.targets.installed import installed_target
from tbprof.targets.runfiles import runfiles_target
from tbprof.targets.target import Target

USAGE_ERROR = 2


@dataclass(frozen=True)
class Wish:
    arguments: tuple[str, ...] = ()  # the flags that tbprof does not know
    after_dashes: tuple[str, ...] = ()
    python: str | None = None
    bazel: str | None = None
    no_bazel: bool = False
    runfiles: Path | None = None

    @property
    def is_command(self) -> bool:
        return bool(self.after_dashes) and not self.after_dashes[0].startswith("-") and not self.bazel

    @property
    def runs_tbprofs_python(self) -> bool:
        """Whether it is sure to."""
        builds = self.bazel or (not self.no_bazel and not self.runfiles and in_tensorboard_checkout(Path.cwd()))
        return not (self.python or self.is_command or builds)


def choose_target(wish: Wish) -> Target:
    """Builds the target too, where that is needed."""
    if wish.bazel and (wish.runfiles or wish.no_bazel):
        raise UserError("--bazel cannot be combined with --runfiles or --no-bazel.", USAGE_ERROR)
    if wish.is_command:
        if wish.runfiles:
            raise UserError("--runfiles launches TensorBoard, so it cannot take a command after --.", USAGE_ERROR)
        if wish.arguments:
            raise UserError(
                f"{wish.arguments[0]} is not an option of tbprof. The command's own arguments go after --.", USAGE_ERROR
            )
        return command_target(wish.after_dashes, wish.python)
    arguments = wish.arguments + wish.after_dashes
    if wish.runfiles:
        return runfiles_target(wish.runfiles, arguments, wish.python)
    if wish.bazel or (not wish.no_bazel and in_tensorboard_checkout(Path.cwd())):
        return bazel_target(wish.bazel or TENSORBOARD_LABEL, arguments, wish.python)
    return installed_target(arguments, wish.python)
