# What the steps of .ci/run need. Each function installs its thing once, into $tools, however many steps ask for it.
: "${tools:?}"
uv=$PWD/.venv/bin/uv
lock=$PWD/requirements/main.txt

# once NAME COMMAND...: runs the command, unless it has already succeeded under this name.
once() (
  flock 9
  [ ! -e "$tools/$1.done" ] || exit 0
  "${@:2}" 9>&-
  touch "$tools/$1.done"
) 9>"$tools/$1.lock"

# in_parallel COMMAND...: runs them all to their end, and fails if one did.
in_parallel() {
  local command jobs=() job status=0
  for command; do
    eval "$command" &
    jobs+=($!)
  done
  for job in "${jobs[@]}"; do wait "$job" || status=$?; done
  return "$status"
}

install_system_packages() {
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
    chromium firefox-esr fonts-dejavu-core gdb golang-go less libmariadb-dev mariadb-server-core openssl \
    pkg-config postgresql procps python3 valgrind zsh >/dev/null
}
system_packages() { once system install_system_packages; }
node_packages() { once node npm ci --no-audit --no-fund; }
# extras NAME...: those of pyproject.toml, in the checkout's .venv.
extras() { flock "$tools/make.lock" make --silent "${@/#/.venv/.has-}"; }
install_uv() { once uv make --silent .venv/bin/uv; }

# conda_forge NAME SPEC: in $tools/NAME. One at a time, as they share a cache.
conda_forge() {
  once "$1" flock "$tools/conda.lock" micromamba create --quiet --yes --prefix "$tools/$1" --channel conda-forge "$2"
}
conda_python() { conda_forge "python$1" "python=$1"; }

make_environment() {
  local folder=$tools/$1
  conda_python "$2"
  install_uv
  rm -rf "$folder"
  mkdir "$folder"
  git ls-files -z --cached --others --exclude-standard | xargs -0 cp --parents --target-directory "$folder"
  cd "$folder" || return
  "$tools/python$2/bin/python" -m venv --without-pip .venv
  "$uv" pip install --quiet --python .venv/bin/python --build-constraints "$lock" "${@:3}"
}
# environment NAME PYTHON_VERSION INSTALL_ARGUMENT...: $tools/NAME, a copy of the checkout with a .venv of its own.
# It is a copy because the extension is built in place, and some builds differ only in their flags.
environment() { once "$1" make_environment "$@"; }

plain_environment() { environment "plain$1" "$1" --constraints "$lock" --editable '.[test-core,all]'; }

sanitized_environment() {
  local flags="-fsanitize=address,undefined -fno-sanitize-recover=all -fno-wrapv -g -Wall -Wextra -Werror"
  # The probes of these compiled drivers are the same on every Python, so one is enough.
  environment "sanitized$1" "$1" --constraints "$lock" --requirements pyproject.toml --extra test-core \
    {duckdb,pandas,psycopg2-binary}'; python_version == "3.11"'
  CFLAGS=$flags LDFLAGS=$flags once "sanitized$1-build" "$uv" pip install --quiet --build-constraints "$lock" \
    --python "$tools/sanitized$1/.venv/bin/python" --no-deps --reinstall --editable "$tools/sanitized$1"
  grep -q __asan_report "$tools/sanitized$1"/tbprof/agent/*.so
}

# The newest Panel needs Python 3.12 or later.
newest_environment() {
  system_packages
  environment newest 3.13 --compile-bytecode --constraints "$lock" --editable '.[frameworks]' xprof
}
oldest_environment() {
  environment oldest 3.11 --compile-bytecode --requirements requirements/oldest.txt --editable .
}

# Links, as these environments bring Pythons and compilers that must not take the place of the system's.
mitmproxy() {
  environment mitmproxy 3.13 --requirements requirements/mitmproxy.txt
  ln -sf "$tools/mitmproxy/.venv/bin/mitmdump" "$tools/bin/"
}
bazel() {
  conda_forge bazel bazel=7
  printf '#!/bin/sh\nJAVA_HOME="%s" exec "%s" "$@"\n' "$tools/bazel/lib/jvm" "$tools/bazel/bin/bazel" >"$tools/bin/bazel"
  chmod +x "$tools/bin/bazel"
}
