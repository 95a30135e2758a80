#!/bin/sh
# Installs what is committed in each way that a user might, away from the checkout, and runs something with it.
set -eu
unset PYO3_PYTHON VIRTUAL_ENV
checkout=$(git rev-parse --show-toplevel)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
git clone --quiet "$checkout" source
cp source/examples/heat.py source/tests/bare_install.py .
# One directory for all builds, so that the dependencies compile once.
export CARGO_TARGET_DIR="$scratch/target"

environment() {
    echo "== $1"
    "${PYTHON:-python3}" -m venv "$1"
    # An older pip refuses a git+file URL that names no host.
    "$1/bin/pip" install --quiet "pip>=25.1"
    "$1/bin/pip" install --quiet "$2"
}

environment builder "maturin>=1.9,<2"
(cd source && ../builder/bin/maturin build --quiet --release --locked --out ../dist)
(cd source && ../builder/bin/maturin sdist --out ../dist)

environment bare dist/*.whl
env PATH="$scratch/bare/bin" python bare_install.py

environment wheel "$(echo dist/*.whl)[jit]"
wheel/bin/python heat.py
environment sdist "$(echo dist/*.tar.gz)[jit]"
sdist/bin/python heat.py
environment git "ipupy[jit] @ git+file://$scratch/source"
git/bin/python heat.py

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
