#!/bin/sh
# Installs what is committed in each way that a user might, away from the checkout, and runs something with it.
#
#     installs.sh                 # all the checks, which build the simulator several times
#     installs.sh wheel crate     # only some of: wheel sdist git sdk crate crate_from_git
set -eu
unset PYO3_PYTHON PYTHONPATH VIRTUAL_ENV
checkout=$(git rev-parse --show-toplevel)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
git clone --quiet "$checkout" source
cp -R source/examples/cpp source/examples/heat.py source/tests/bare_install.py source/tests/onnx_install.py .
# One directory for all builds, so that the dependencies compile once.
export CARGO_TARGET_DIR="${CARGO_TARGET_DIR:-$scratch/target}"

# Makes an environment with the given name, and installs the rest of the arguments in it.
environment() {
    name=$1
    shift
    "${PYTHON:-python3}" -m venv "$name"
    # The README names this as the oldest pip that takes a git+file URL without a host.
    "$name/bin/pip" install --quiet --disable-pip-version-check "pip==24.1"
    "$name/bin/pip" install --quiet --disable-pip-version-check "$@"
}

# Builds the C++ examples after a command that enables an SDK, and runs them in a shell that has none.
cpp_examples() {
    bash -ec "$1; make --quiet --always-make --directory cpp"
    (cd cpp && ./heat && ./layer)
}

# Installs the package with its extras, and uses it from Python, with an ONNX model, and from C++.
each_way_in() {
    environment "$1" "$2"
    "$1/bin/python" heat.py
    "$1/bin/python" onnx_install.py model.onnx
    "$1/bin/ipupy" onnx model.onnx
    cpp_examples "eval \"\$('$1/bin/ipupy' sdk)\""
}

# Runs the Rust example in a new project. The arguments tell `cargo add` where the crate is.
rust_example() {
    rm -rf user
    cargo new --quiet --vcs none user
    cp source/crates/ipu-core/examples/heat.rs user/src/main.rs
    (cd user && cargo add --quiet "$@" && cargo run --quiet --release)
}

check_wheel() {
    environment auditor auditwheel patchelf
    auditor/bin/pip wheel --quiet --disable-pip-version-check --no-deps --wheel-dir built ./source
    # pip tags a wheel for this host alone. auditwheel gives it the oldest manylinux tag that it qualifies for.
    PATH="$scratch/auditor/bin:$PATH" auditwheel repair --wheel-dir dist built/*.whl
    wheel=$(ls dist/*manylinux*.whl)
    environment bare "$wheel"
    env PATH="$scratch/bare/bin" python bare_install.py
    # The space in this name checks that the SDK quotes its paths.
    each_way_in "the wheel" "$wheel[jit,onnx]"
}

check_sdist() {
    environment builder "maturin>=1.9,<2"
    (cd source && ../builder/bin/maturin sdist --out ../dist)
    each_way_in sdist "$(ls dist/*.tar.gz)[jit,onnx]"
    mkdir unpacked
    tar -xzf dist/*.tar.gz -C unpacked --strip-components=1
    rust_example --path ../unpacked/crates/ipu-core
}

check_git() {
    each_way_in git "ipupy[jit,onnx] @ git+file://$scratch/source"
}

check_sdk() {
    source/crates/ipu-c/install.sh "the sdk"
    cpp_examples '. "the sdk/enable.sh"'
}

check_crate() {
    (cd source && cargo package --locked --package ipu-core --all-features) 2>package.log || { cat package.log; exit 1; }
    if grep '^warning' package.log; then exit 1; fi
    (cd source && RUSTDOCFLAGS="-D warnings" cargo doc --quiet --locked --package ipu-core --all-features --no-deps)
    version=$(cd source && cargo pkgid ipu-core | sed 's/.*[#@]//')
    tar -xzf "$CARGO_TARGET_DIR/package/ipu-core-$version.crate"
    rust_example --path "../ipu-core-$version"
}

check_crate_from_git() {
    rust_example --git "file://$scratch/source" ipu-core
}

[ $# -gt 0 ] || set -- wheel sdist git sdk crate crate_from_git
for check in "$@"; do
    echo "== $check"
    "check_$check"
done
echo "These installs work: $*."
