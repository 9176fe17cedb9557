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
  if command -v uv >/dev/null; then
    uv pip install --quiet --python "$venv/bin/python" -r "$2" >&2
  else
    "$venv/bin/pip" install --quiet --disable-pip-version-check --no-compile -r "$2" >&2
  fi
  cp "$2" "$venv/requirements.txt"
}

# usage: once FOLDER INSTALLER ARGUMENT...
once() {
  # The mark is made last, so an installation that was cut short starts again.
  if [ ! -f "$1/.installed" ]; then
    echo "Installing $1" >&2
    rm -rf "$1"
    "$2" "$1" "${@:3}" >&2
    touch "$1/.installed"
  fi
}

from_conda() {
  if ! command -v micromamba >/dev/null; then
    echo "Install micromamba and put it on the PATH, for these from conda-forge: ${*:2}" >&2
    exit 2
  fi
  micromamba create --quiet --yes --prefix "$1" --override-channels --channel conda-forge "${@:2}"
}

from_maven() {
  local artifact
  command -v mvn >/dev/null || install_packages maven
  for artifact in "${@:2}"; do
    mvn --batch-mode --quiet org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy \
      -Dartifact="$artifact" -DoutputDirectory="$1"
  done
}

from_pom() {
  command -v mvn >/dev/null || install_packages maven
  mvn --batch-mode --quiet --file "$2" -DoutputDirectory="$1" -DincludeScope=runtime \
    org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies
}
