# shellcheck shell=bash
# Source this in bash or zsh, or run `source <(tbprof shell)`, to get tb-profile-wall-time,
# tb-profile-cpu-time and tab completion.

# In a checkout, `make` leaves a tbprof in .venv, which serves when none is on PATH.
_tbprof_fallback="$(cd "$(dirname "${BASH_SOURCE[0]:-$0}")/.." >/dev/null 2>&1 && pwd)/.venv/bin/tbprof"

_tbprof_run() {
    if command -v tbprof >/dev/null 2>&1 || [ ! -x "$_tbprof_fallback" ]; then
        tbprof "$@"
    else
        "$_tbprof_fallback" "$@"
    fi
}

tb-profile-wall-time() {
    _tbprof_run wall "$@"
}

tb-profile-cpu-time() {
    _tbprof_run cpu "$@"
}

# Prints the completions of the last word in a command line.
_tbprof_candidates() {
    local name=${1##*/}
    shift
    case $name in
        tb-profile-wall-time) set -- wall "$@" ;;
        tb-profile-cpu-time) set -- cpu "$@" ;;
    esac
    _tbprof_run complete "$@" 2>/dev/null
}

if [ -n "${ZSH_VERSION-}" ]; then
    # Behind eval, because bash cannot parse it.
    eval '_tbprof_complete() {
        local -a found
        found=(${(f)"$(_tbprof_candidates "${(@)words[1,CURRENT]}")"})
        if (( $#found )); then compadd -a found; else compset -P "*="; _files; fi
    }'
    if ! command -v compdef >/dev/null 2>&1; then
        autoload -Uz compinit && compinit -i -D
    fi
    compdef _tbprof_complete tbprof tb-profile-wall-time tb-profile-cpu-time
else
    _tbprof_complete() {
        local candidate
        COMPREPLY=()
        while IFS= read -r candidate; do
            COMPREPLY+=("$candidate")
        done < <(_tbprof_candidates "${COMP_WORDS[@]:0:COMP_CWORD+1}")
    }
    complete -o default -F _tbprof_complete tbprof tb-profile-wall-time tb-profile-cpu-time
fi
