# The other scripts source this file. It enters the checkout and its virtual environment, and creates
# that environment if it is missing.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

# Installs the named Debian packages if they are missing. On other systems it does nothing.
need_debian_packages() {
  command -v apt-get >/dev/null || return 0
  local missing=() as_root=()
  for package in "$@"; do
    dpkg-query -Wf '${Status}' "$package" 2>/dev/null | grep -q 'ok installed' || missing+=("$package")
  done
  [ ${#missing[@]} -gt 0 ] || return 0
  echo "Installing ${missing[*]}" >&2
  [ "$(id -u)" = 0 ] || as_root=(sudo)
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends \
    "${missing[@]}" >/dev/null
}

command -v c++ >/dev/null || need_debian_packages g++
python3 -c 'import ensurepip, os, sysconfig
assert os.path.exists(sysconfig.get_path("include") + "/Python.h")' 2>/dev/null ||
  need_debian_packages python3-dev python3-venv
: "${environment:=.venv}"
if [ ! -f "$environment/ready" ]; then
  python3 -m venv "$environment"
  "$environment/bin/pip" install --quiet 'pip>=25.1'  # for dependency groups
  touch "$environment/ready"
fi
source "$environment/bin/activate"
unset PYTHONPATH
