#!/bin/sh
# Installs what is committed in each way that a user might, away from the checkout, and runs something with it.
set -eu
unset PYO3_PYTHON VIRTUAL_ENV
checkout=$(git rev-parse --show-toplevel)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
git clone --quiet "$checkout" source
cp -R source/examples/cpp source/examples/heat.py source/tests/bare_install.py .
# One directory for all builds, so that the dependencies compile once.
export CARGO_TARGET_DIR="$scratch/target"

environment() {
    echo "== $1"
    "${PYTHON:-python3}" -m venv "$1"
    # An older pip refuses a git+file URL that names no host.
    "$1/bin/pip" install --quiet "pip>=25.1"
    "$1/bin/pip" install --quiet "$2"
}

# Builds the C++ examples after a command that enables an SDK, and runs them in a shell that has none.
cpp_examples() {
    bash -ec "$1; make --quiet --always-make --directory cpp"
    (cd cpp && ./heat && ./layer)
}

environment builder "maturin>=1.9,<2"
builder/bin/pip wheel --quiet --no-deps --wheel-dir dist ./source
(cd source && ../builder/bin/maturin sdist --out ../dist)

environment bare dist/*.whl
env PATH="$scratch/bare/bin" python bare_install.py

environment "the wheel" "$(echo dist/*.whl)[jit]"
"the wheel/bin/python" heat.py
cpp_examples 'eval "$("the wheel/bin/ipupy" sdk)"'
environment sdist "$(echo dist/*.tar.gz)[jit]"
sdist/bin/python heat.py
cpp_examples 'eval "$(sdist/bin/ipupy sdk)"'
environment git "ipupy[jit] @ git+file://$scratch/source"
git/bin/python heat.py

echo "== the C++ SDK alone"
source/crates/ipu-c/install.sh "the sdk"
cpp_examples '. "the sdk/enable.sh"'

echo "== crate"
(cd source && cargo package --locked --package ipu-core --all-features) 2> package.log || { cat package.log; exit 1; }
if grep '^warning' package.log; then exit 1; fi
(cd source && RUSTDOCFLAGS="-D warnings" cargo doc --quiet --locked --package ipu-core --all-features --no-deps)
mkdir packaged
tar -xzf target/package/ipu-core-*.crate -C packaged --strip-components=1
cargo new --quiet --vcs none user
cp source/crates/ipu-core/examples/heat.rs user/src/main.rs
(cd user && cargo add --quiet --path ../packaged && cargo run --quiet --release)
echo "All installs work."
