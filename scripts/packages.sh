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
