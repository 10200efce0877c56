"""Masks a command line. It keeps programs, the names of options and variables, files, and the usual settings."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence

MASK = "MASKED"  # a plain word, so that no shell expands it

_OPTION = re.compile(
    r"""--[a-z][a-z_.-]{0,40}\d? | --[a-z]+(\.[a-z][A-Za-z]{1,30})+ | --?
      | --([A-Z][a-z]+){1,5}\.[a-z_]{1,40}                  # Jupyter's, such as --ServerApp.root_dir
      | -[A-Za-z]\d{0,2} | -[bBEIOPsSuv]{2,4} | -[lex]+c    # a letter alone, or Python's and a shell's together
    """,
    re.VERBOSE,
)
_VARIABLE = re.compile(r"[A-Z_][A-Z0-9_]*(?==[^=])")
_PLAIN = re.compile(r"[\w./:~,+ -]*")  # nothing that marks credentials or a query
_MODULE = r"[A-Za-z_]\w*(?:\.[A-Za-z_]\w*)*"
_APPLICATION = re.compile(rf"({_MODULE}):({_MODULE})(\(.*\))?", re.DOTALL)
_APPLICATION_NAME = re.compile(r"([a-z_]+[._])?(app|application|server|api|main|wsgi|asgi)")
_SCRIPT = re.compile(r"[\w./~+-]+\.(py|ipynb|sh)(::[\w:]+)?")
_SCHEME = re.compile(r"[a-z][a-z0-9+]{1,24}://")
_SHELL = re.compile(r"(.*/)?(ba|da|z)?sh")
_HARMLESS = re.compile(
    r"""\d{1,2}(\.\d{1,3})? | [Tt]rue | [Ff]alse | [Nn]one | auto | && | \|\|? | [;&<>]
      | (https?://)?(localhost|127\.0\.0\.1|0\.0\.0\.0|\[::1?\])(:\d{1,5})?/? | :\d{1,5} | \$TBPROF_URL/?
      | python[\d.]* | gunicorn | uvicorn | hypercorn | granian | tensorboard | streamlit | pytest | flask
      | run | runserver | serve | server | start | dev | worker | lab | notebook | test | exec | cd
      | gevent | eventlet | gthread | sync
    """,
    re.VERBOSE,
)
# Options and variables whose values say how a server is run or where its files are.
_SETTING = re.compile(
    r"""--(server\.)?(
        (server.)?port | host | ip | address | bind | listen | workers | threads | worker.class | timeout
        | logdir(_spec)? | chdir | app-dir | log.level | reload_interval | path_prefix | root-path | samples_per_plugin
        | app | interface | loop | http | ws | lifespan | settings | load_fast | reload_task | generic_data
        | out | replay | repeat | concurrency | duration | grace | python | bazel | runfiles | source | user-code
    ) | PYTHON[A-Z]+ | DJANGO_SETTINGS_MODULE | FLASK_(APP|ENV) | PORT | HOST | LOG_LEVEL""",
    re.VERBOSE,
)
# Options whose numbers are amounts, however large.
_AMOUNT = re.compile(
    r"--(.*[_.-])?(max|min|num|limit|size|count|port|timeout|interval|seconds|secs|requests|connections|backlog|alive)"
    r"([_.-].*)?"
)
# A weak password may be a usual word, a small number or the name of a folder.
_NAMES_A_SECRET = re.compile(r"pass|pwd?\b|secret|token|key|auth|credential|pin\b", re.IGNORECASE).search
_RUNS_MODULES = re.compile(r"(.*/)?(i?python[\d.]*\w?|coverage|uv)", re.IGNORECASE)
_NEEDS_QUOTES = re.compile(r"[^\w@%+=:,./-]", re.ASCII).search


def _exists(path: str, folder: str) -> bool:
    return os.path.exists(os.path.join(folder, path))


def _is_module(name: str, folder: str) -> bool:
    return bool(re.fullmatch(_MODULE, name)) and _exists(name.replace(".", "/") + ".py", folder)


def _is_program(word: str) -> bool:
    return any(os.path.isfile(os.path.join(folder, word)) for folder in os.environ.get("PATH", "").split(os.pathsep))


def _application(value: str, folder: str) -> str | None:
    """`shop.wsgi:app`, which must be told from `user:password`. A factory's arguments are masked."""
    if found := _APPLICATION.fullmatch(value):
        module, name, arguments = found.groups("")
        if _APPLICATION_NAME.fullmatch(name) or _is_module(module, folder):
            return f"{module}:{name}" + (arguments if len(arguments) <= len("()") else f"({MASK})")
    return None


def _value(value: str, option: str, folder: str) -> str:
    """`option` is the option or the variable that this follows, if any."""
    if _AMOUNT.fullmatch(option) and re.fullmatch(r"[\d.]{1,12}[kKMG]?B?", value):
        return value
    if value and _NAMES_A_SECRET(option):
        is_a_file = bool(re.search("[./]", value)) and os.path.isfile(os.path.join(folder, value))
        return value if is_a_file or value.lower() in ("true", "false") or _SCRIPT.fullmatch(value) else MASK
    if not value or _HARMLESS.fullmatch(value) or _SCRIPT.fullmatch(value) or _exists(value, folder):
        return value
    if _is_module(value, folder):  # as in `gunicorn shop.wsgi`
        return value
    if _SETTING.fullmatch(option) and _PLAIN.fullmatch(value):
        return value
    if option in ("-m", "-k") and re.fullmatch(_MODULE, value) and (option == "-m" or value.endswith("Worker")):
        return value
    scheme = _SCHEME.match(value)
    return _application(value, folder) or (scheme[0] if scheme else "") + MASK


def _masked(words: Sequence[str], folder: str) -> Iterator[str]:
    before, runs_next, in_shell, takes_a_module = "", True, False, False
    for word in words:
        option = before if before.startswith("-") and before != "--" and "=" not in before else ""
        name, equals, value = word.partition("=")
        if variable := _VARIABLE.match(word):
            masked = f"{variable[0]}={_value(value, variable[0], folder)}"
        elif _OPTION.fullmatch(name):
            masked = name + equals + _value(value, name, folder)
        elif word.startswith("-"):
            masked = word[:2] + MASK  # such as -pPASSWORD
        elif in_shell and option.endswith("c"):
            masked = mask_line(word, folder)
        elif option in ("-W", "-X") and takes_a_module and _PLAIN.fullmatch(name):
            masked = name + equals + _value(value, name, folder)  # Python's own settings
        elif option == "-m" and not takes_a_module:
            masked = _value(word, "", folder)  # another program's -m may be a message
        elif runs_next and _PLAIN.fullmatch(word) and " " not in word and (not before or _is_program(word)):
            masked = word
        elif not option and not before.endswith(MASK) and re.fullmatch(r"\d{1,5}", word):
            masked = word  # a port
        else:
            masked = _value(word, option, folder)
        in_shell = in_shell or bool(_SHELL.fullmatch(masked))
        has_its_program = option in ("-m", "-c") or _SCRIPT.fullmatch(word)  # later options are that program's
        takes_a_module = bool(_RUNS_MODULES.fullmatch(masked)) or (takes_a_module and not has_its_program)
        runs_next = bool(variable) or (masked == word and not word.startswith("-"))
        before = masked
        yield masked


def mask_words(words: Sequence[str], folder: str = "") -> list[str]:
    """`folder` is where the command ran, if not here."""
    return list(_masked(words, folder))


def mask_spaced(command: str, folder: str = "") -> str:
    """For a command whose words were joined without quotes, so that one value may now be many words."""
    return re.sub(rf"{MASK}( {MASK})+", MASK, " ".join(_masked(command.split(), folder)))


def mask_line(command: str, folder: str = "") -> str:
    """For a command as it is typed in a shell. Words that need no mask keep their spelling."""
    typed = re.findall(r"""(?:'[^']*'?|"(?:\\.|[^"\\])*"?|\\.?|[^\s'"\\])+""", command, re.DOTALL)
    words = [re.sub(r"""'([^']*)'|"([^"]*)\"""", r"\1\2", word) for word in typed]
    return " ".join(
        spelt if masked == word else _quoted(masked)
        for spelt, word, masked in zip(typed, words, _masked(words, folder), strict=True)
    )


def _quoted(word: str) -> str:
    """shlex is no module for the agent to import."""
    return "'" + word.replace("'", "'\"'\"'") + "'" if not word or _NEEDS_QUOTES(word) else word


def describe(words: Sequence[str], name: str = "") -> str:
    """A command to show. With a `name` for its program, `words` are only its arguments."""
    if name:
        return " ".join([name, *map(_quoted, mask_arguments(words))])
    return " ".join(map(_quoted, mask_words(words)))


def mask_arguments(arguments: Sequence[str], folder: str = "") -> list[str]:
    return mask_words(["program", *arguments], folder)[1:]


def mask_own_arguments(arguments: Sequence[str], folder: str = "") -> list[str]:
    """tbprof's own, which may hold a command after --drive, and another after --."""
    end = arguments.index("--") if "--" in arguments else len(arguments)
    masked = mask_arguments(arguments[:end], folder)
    if "--drive" in arguments[: max(end - 1, 0)]:
        place = arguments.index("--drive") + 1
        masked[place] = mask_line(arguments[place], folder)
    return [*masked, *arguments[end : end + 1], *mask_words(arguments[end + 1 :], folder)]
