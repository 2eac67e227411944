#!/bin/sh
# Runs the crate's unit tests for 64-bit Arm under qemu-user. With `check`, it only compiles them.
#
# It needs Debian's gcc-aarch64-linux-gnu and libc6-dev-arm64-cross, and qemu-user to run. If Rust
# lacks that target, micromamba takes the same release of its standard library from conda-forge.
set -eu
cd "$(dirname "$0")/.."
target=aarch64-unknown-linux-gnu
case ${1:-test} in
  check) command="check --all-targets" ;;
  test) command="test --lib" ;;
  *) echo "usage: $0 [check | test [ARGUMENTS FOR CARGO]]" >&2; exit 2 ;;
esac
[ $# = 0 ] || shift

if [ ! -d "$(rustc --print target-libdir --target $target)" ]; then
  release=$(rustc --version | cut -d ' ' -f 2)
  sysroot="$PWD/target/$target-std-$release"
  [ -d "$sysroot/lib/rustlib/$target" ] ||
    micromamba create --quiet --yes --no-deps --prefix "$sysroot" --channel conda-forge \
      "rust-std-$target=$release"
  export CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUSTFLAGS="--sysroot=$sysroot"
fi

export CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER=aarch64-linux-gnu-gcc
export CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUNNER="qemu-aarch64 -L /usr/aarch64-linux-gnu"
# shellcheck disable=SC2086
exec cargo $command --locked --target $target "$@"
