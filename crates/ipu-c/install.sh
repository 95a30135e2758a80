#!/bin/sh
# Builds the C++ SDK and lays it out under PREFIX. It needs only Rust, and the folder can be moved afterwards.
#
#     install.sh PREFIX
#     PROFILE_DIR=target/debug install.sh --no-build PREFIX    # takes the library and popc from an earlier build
set -eu
crate=$(CDPATH= cd "$(dirname "$0")" && pwd)

LIBRARIES="poplar poputil popops poplin popnn poprand gcl gcl_ct pvti pva"
CMAKE_PACKAGES="$LIBRARIES poplibs libpvti libpva"

build=yes
if [ "${1-}" = --no-build ]; then
    build=no
    shift
fi
case "$#:${1-}" in
    1:[!-]*) prefix=$1 ;;
    *) echo "Usage: $0 [--no-build] PREFIX" >&2 && exit 2 ;;
esac

if [ $build = yes ]; then
    cargo build --quiet --release --locked --manifest-path "$crate/Cargo.toml"
fi
if [ $build = yes ] || [ -z "${PROFILE_DIR-}" ]; then
    metadata=$(cargo metadata --format-version 1 --no-deps --manifest-path "$crate/Cargo.toml")
    target=$(printf '%s\n' "$metadata" | sed 's/.*"target_directory":"\([^"]*\)".*/\1/')
    PROFILE_DIR=$target/${CARGO_BUILD_TARGET:+$CARGO_BUILD_TARGET/}release
fi

# An earlier version may have had headers that this one lacks.
rm -rf "$prefix/include/ipupy"
mkdir -p "$prefix/include" "$prefix/lib/cmake"
cp -Rp "$crate/sdk/include/ipupy" "$prefix/include"
cp "$crate/sdk/enable.sh" "$prefix"
install -D "$PROFILE_DIR/popc" "$prefix/bin/popc"
install "$PROFILE_DIR/libipupy.so" "$prefix/lib/libipupy.so"

grep -v '^#' "$crate/sdk/include-paths.txt" | while read -r umbrella folder names; do
    mkdir -p "$prefix/include/$folder"
    for name in $names; do
        echo "#include <ipupy/$umbrella>" >"$prefix/include/$folder/$name.hpp"
    done
done

# Each name is a linker script, since a wheel cannot hold links. The real library has no SONAME, so a program records
# its whole path, and runs in any shell.
for name in $LIBRARIES; do
    echo "INPUT(libipupy.so)" >"$prefix/lib/lib$name.so"
done

mkdir -p "$prefix/lib/cmake/ipupy"
sed "s/@LIBRARIES@/$LIBRARIES/" "$crate/sdk/cmake/targets.cmake.in" >"$prefix/lib/cmake/ipupy/targets.cmake"
for name in $CMAKE_PACKAGES; do
    package=$prefix/lib/cmake/$name
    mkdir -p "$package"
    echo 'include("${CMAKE_CURRENT_LIST_DIR}/../ipupy/targets.cmake")' >"$package/$name-config.cmake"
    cp "$crate/sdk/cmake/version.cmake" "$package/$name-config-version.cmake"
done
