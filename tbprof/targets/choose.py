"""Decides what a recording command launches."""

from dataclasses import dataclass
from pathlib import Path

from tbprof.errors import UserError
from tbprof.targets.bazel import TENSORBOARD_LABEL, bazel_target, in_tensorboard_checkout
from tbprof.targets.command import command_target
from tbprof.targets.installed import installed_target
from tbprof.targets.runfiles import runfiles_target
from tbprof.targets.source import source_target
from tbprof.targets.target import Target

USAGE_ERROR = 2


@dataclass(frozen=True)
class TargetOptions:
    arguments: tuple[str, ...] = ()  # the flags that tbprof does not know
    after_dashes: tuple[str, ...] = ()
    python: str | None = None
    bazel: str | None = None
    no_bazel: bool = False
    runfiles: Path | None = None
    source: Path | None = None

    @property
    def is_command(self) -> bool:
        return bool(self.after_dashes) and not self.after_dashes[0].startswith("-") and not self.bazel

    @property
    def runs_tbprofs_python(self) -> bool:
        """Whether the target is sure to run on the same Python as tbprof."""
        return not (self.python or self.is_command or self.builds)

    @property
    def builds(self) -> bool:
        told_not_to = self.no_bazel or self.runfiles or self.source
        return bool(self.bazel) or (not told_not_to and in_tensorboard_checkout(Path.cwd()))


def choose_target(target_options: TargetOptions) -> Target:
    """Builds the target too, where that is needed."""
    if target_options.bazel and (target_options.runfiles or target_options.no_bazel):
        raise UserError("--bazel cannot be combined with --runfiles or --no-bazel.", USAGE_ERROR)
    if target_options.source and (target_options.bazel or target_options.runfiles):
        raise UserError("--source cannot be combined with --bazel or --runfiles.", USAGE_ERROR)
    if target_options.is_command:
        if target_options.runfiles or target_options.source:
            option = "--source" if target_options.source else "--runfiles"
            raise UserError(f"{option} launches TensorBoard, so it cannot take a command after --.", USAGE_ERROR)
        if target_options.arguments:
            raise UserError(
                f"{target_options.arguments[0]} is not an option of tbprof. The command's own arguments go after --.",
                USAGE_ERROR,
            )
        return command_target(target_options.after_dashes, target_options.python)
    arguments = target_options.arguments + target_options.after_dashes
    if target_options.runfiles:
        return runfiles_target(target_options.runfiles, arguments, target_options.python)
    if target_options.source:
        return source_target(target_options.source, arguments, target_options.python)
    if target_options.builds:
        return bazel_target(target_options.bazel or TENSORBOARD_LABEL, arguments, target_options.python)
    return installed_target(arguments, target_options.python)
