# Sourced by the scripts beside it. `prepare EXTRAS` makes .venv, installs the checkout into it
# unless that is done already, and puts it first on PATH.
root=$(cd "$(dirname "$0")/.." && pwd)

prepare() {
  command -v redis-server >/dev/null || command -v valkey-server >/dev/null || set -- "$@" embedded
  extras=$(IFS=,; echo "$*")
  stamp="$root/.venv/installed-$extras"
  if ! cmp -s "$root/pyproject.toml" "$stamp"; then
    python3 -c 'import sys; sys.version_info >= (3, 11) or sys.exit("dropqueue needs Python 3.11 or newer")'
    echo "Installing dropqueue${extras:+[$extras]} into .venv" >&2
    [ -x "$root/.venv/bin/pip" ] || python3 -m venv "$root/.venv"
    # Even with --quiet, pip passes on notes from setuptools that look like errors.
    said=$("$root/.venv/bin/pip" install --quiet --editable "$root${extras:+[$extras]}" 2>&1) || {
      echo "$said" >&2
      exit 2
    }
    cp "$root/pyproject.toml" "$stamp"
  fi
  PATH="$root/.venv/bin:$PATH"
}
