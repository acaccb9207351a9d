# shellcheck shell=bash
# Sourced by the scripts here: goes to the top of the repository, and installs tools on request.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

target=$(realpath -m "${CARGO_TARGET_DIR:-target}")

need_debian() {
  local missing=() as_root=() package
  for package in "$@"; do
    [[ $(dpkg-query -Wf '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  ((EUID == 0)) || as_root=(sudo)
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "${missing[@]}"
}

# Puts the Python tools of requirements.txt on the PATH.
need_python() {
  need_debian python3-venv
  [[ -x $target/python/bin/pip ]] || python3 -m venv "$target/python"
  PATH=$target/python/bin:$PATH
  pip install --quiet --requirement .ci/requirements.txt
}

# Installs the tools of package.json under $node_modules.
need_node() {
  command -v npm >/dev/null || need_debian npm
  install -D .ci/package.json "$target/node/package.json"
  npm install --silent --no-audit --no-fund --prefix "$target/node"
  export node_modules=$target/node/node_modules
}

# Builds the program, and sets $seckill to its path.
need_seckill() {
  # With the examples, dependencies get the features that the tests give them, and are built once.
  cargo build --locked --bins --examples
  export seckill=$target/debug/seckill
}
