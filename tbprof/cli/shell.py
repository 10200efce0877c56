"""`tbprof shell`."""

from pathlib import Path

import click

_TENSORBOARD_FLAGS = (
    "--logdir",
    "--logdir_spec",
    "--host",
    "--port",
    "--path_prefix",
    "--load_fast",
    "--reload_interval",
)


class _Verbatim(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.args = args
        return args


@click.command()
def shell() -> None:
    """Print the shell functions, for `source <(tbprof shell)`."""
    click.echo(Path(__file__).with_name("tbprof.bash").read_text(), nl=False)


def _candidates(root: click.Context, words: list[str]) -> list[str]:
    assert isinstance(root.command, click.Group)
    if len(words) == 1:
        commands = {name: root.command.get_command(root, name) for name in root.command.list_commands(root)}
        return [name for name, command in commands.items() if command is not None and not command.hidden]
    command = root.command.get_command(root, words[0])
    if command is None or "--" in words[:-1]:
        return []
    flags = {flag: option for option in command.params if isinstance(option, click.Option) for flag in option.opts}
    # bash splits --sort=tottime into three words.
    before = flags.get(words[-3] if words[-2] == "=" else words[-2])
    if before is not None and not before.is_flag:
        return list(before.type.choices) if isinstance(before.type, click.Choice) else []
    if not words[-1].startswith("-"):
        return []
    return [*flags, "--help", *(_TENSORBOARD_FLAGS if command.context_settings.get("ignore_unknown_options") else ())]


@click.command(hidden=True, cls=_Verbatim)
@click.pass_context
def complete(ctx: click.Context) -> None:
    """Print the completions of the last argument. With none to offer, the shell completes file names."""
    words = ctx.args or [""]
    for candidate in _candidates(ctx.find_root(), words):
        if candidate.startswith(words[-1]):
            click.echo(candidate)
