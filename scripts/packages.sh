# shellcheck shell=bash
# Sourced by the other scripts.

install_packages() {
  if ! command -v apt-get >/dev/null; then
    echo "Install these first, as Debian names them: $*" >&2
    exit 2
  fi
  local apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq)
  [ "$(id -u)" = 0 ] || apt=(sudo "${apt[@]}")
  "${apt[@]}" update >&2
  "${apt[@]}" install -y --no-install-recommends "$@" >&2
}

cache=${XDG_CACHE_HOME:-$HOME/.cache}/pactgate

# usage: install_venv NAME REQUIREMENTS
install_venv() {
  local venv=$cache/$1
  # The copy is made last, so an installation that was cut short starts again.
  if cmp -s "$2" "$venv/requirements.txt" && [ -x "$venv/bin/python" ]; then
    return
  fi
  python3 -c 'import ensurepip' 2>/dev/null || install_packages python3-venv
  python3 -m venv --clear "$venv"
  "$venv/bin/pip" install --quiet --disable-pip-version-check --no-compile -r "$2" >&2
  cp "$2" "$venv/requirements.txt"
}
