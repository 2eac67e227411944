#!/bin/sh
# Runs the crate's unit tests for 64-bit Arm under qemu-user. With `check`, it only compiles them.
#
# It needs Debian's gcc-aarch64-linux-gnu and libc6-dev-arm64-cross, and qemu-user to run. If Rust
# lacks that target, micromamba puts a Rust that has it in target/, from conda-forge.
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
  # The libraries must be of the compiler's own release, and conda-forge lacks some for Arm.
  release=1.94.0
  toolchain="$PWD/target/rust-$release"
  [ -d "$toolchain/lib/rustlib/$target" ] ||
    micromamba create --quiet --yes --no-deps --prefix "$toolchain" --channel conda-forge \
      rust=$release rust-std-x86_64-unknown-linux-gnu=$release rust-std-$target=$release
  PATH="$toolchain/bin:$PATH"
  export CARGO_TARGET_DIR="$toolchain/target"
fi

export CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER=aarch64-linux-gnu-gcc
export CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUNNER="qemu-aarch64 -L /usr/aarch64-linux-gnu"
# shellcheck disable=SC2086
exec cargo $command --locked --target $target "$@"
