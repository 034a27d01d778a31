# Shared by the scripts in this folder. Sourcing it moves to the repository's root.

set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
cache_dir="${XNNGRAPH_CACHE_DIR:-${XDG_CACHE_HOME:-$HOME/.cache}/xnngraph}"

# Asks before it uses sudo. XNNGRAPH_SUDO=yes answers in advance.
install_packages() {
  local command="apt-get update -qq" answer=${XNNGRAPH_SUDO:-}
  if [[ $# -gt 0 ]]; then command+=" && apt-get install -y -qq --no-install-recommends $*"; fi
  if [[ $EUID -eq 0 ]]; then
    echo "Running $command" >&2
    DEBIAN_FRONTEND=noninteractive sh -c "$command"
    return
  fi
  echo "This needs, as root:  $command" >&2
  if [[ -z $answer && -t 0 ]]; then read -r -p "Run it with sudo? [y/N] " answer; fi
  [[ $answer == [yY] || $answer == yes ]] || { echo "Run that, and then this script again." >&2; exit 1; }
  sudo env DEBIAN_FRONTEND=noninteractive sh -c "$command"
}

# Installs those of the named Debian packages that are missing. Other systems must have their equivalents already.
require_packages() {
  command -v apt-get > /dev/null || return 0
  local package missing=()
  for package in "$@"; do
    [[ "$(dpkg-query -W -f '${Status}' "$package" 2> /dev/null)" == *"ok installed" ]] || missing+=("$package")
  done
  # The package lists also tell CMake where the mirror is, from which it downloads the dependencies.
  if [[ ${#missing[@]} -gt 0 || -z "$(apt-get indextargets)" ]]; then install_packages "${missing[@]}"; fi
}

require_build_tools() {
  require_packages build-essential ca-certificates cmake git ninja-build python3 python3-pip
}

# build_preset PRESET [TARGET...]
build_preset() {
  local preset=$1
  shift
  require_build_tools
  cmake --preset "$preset"
  cmake --build "build/$preset" --target "${@:-all}"
}

# install_package PREFIX
install_package() {
  build_preset release xnngraph_command xnngraph_runtime_shared xnngraph_merged_archive xnngraph_lowering \
    xnngraph_tasks xnngraph_tasks_archive
  cmake --install build/release --prefix "$1" --strip > /dev/null
}

# use_python_tools NAME installs scripts/NAME-requirements.txt in a cached virtual environment, and puts it on the PATH.
use_python_tools() {
  local requirements="scripts/$1-requirements.txt" environment="$cache_dir/$1-env"
  if ! cmp -s "$requirements" "$environment/requirements.txt"; then
    python3 -c 'import ensurepip' 2> /dev/null || require_packages python3-venv
    python3 -m venv "$environment"
    "$environment/bin/python" -m pip install --quiet --requirement "$requirements"
    cp "$requirements" "$environment/requirements.txt"
  fi
  PATH="$environment/bin:$PATH"
}

# Puts Emscripten on the PATH, from conda-forge if it is not there and micromamba is.
use_emscripten() {
  command -v emcmake > /dev/null && return
  local environment="$cache_dir/emscripten-env"
  if [[ ! -e "$environment/bin/emcmake" ]]; then
    command -v micromamba > /dev/null || { echo "This needs Emscripten 4 on the PATH, or micromamba." >&2; exit 1; }
    micromamba create --yes --quiet --prefix "$environment" --channel conda-forge emscripten=4.0.9
  fi
  PATH="$PATH:$environment/bin"
}

# The files that match the given patterns and that git tracks or would track, one a line.
project_files() {
  local file
  git ls-files --cached --others --exclude-standard -- "$@" | while read -r file; do
    if [[ -f "$file" ]]; then echo "$file"; fi
  done
}

# write_raw_calls FOLDER MODEL CALL... [--quantize SCHEME] records calls for the C and Java tests to replay.
write_raw_calls() {
  python test/raw_calls.py build/release/bin/xnngraph "$@"
}

decoder_calls=(test/tools/fixtures/{decoder.pt2,prompt.npz,step.npz})
