#!/usr/bin/env bash
# What the scripts share. They set $root to the top of the repository, then source this file.

fail() {
  echo "error: $*" >&2
  exit 1
}

# Sets $lxform, $clang, and $scratch, a directory that is removed on exit.
find_or_build_lxform() {
  lxform=${LXFORM-}
  if [[ ! $lxform ]]; then
    "${root:?}/scripts/setup"
    local target=${CARGO_TARGET_DIR:-$root/target}
    cargo build --locked --release --manifest-path "$root/Cargo.toml" --target-dir "$target"
    lxform=$target/release/lxform
  fi
  clang=$("$lxform" cc -print-prog-name=clang)
  [[ $clang ]] || fail "cannot find clang"
  scratch=$(mktemp -d)
  trap 'rm -rf "$scratch"' EXIT
}
