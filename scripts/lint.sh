#!/usr/bin/env bash
# Checks the format of all C++ and Python, then runs ruff, mypy, the table of includes and clang-tidy. clang-tidy covers
# what the test scripts have built.
source "$(dirname "$0")/common.sh"
use_python_tools lint

project_files '*.c' '*.cc' '*.h' '*.hpp' | xargs clang-format --dry-run --Werror
ruff format --check --quiet
ruff check --quiet
mypy
python scripts/rooms.py
for build in build/release build/package/example build/package/installed; do
  if [[ $build == build/release || -d $build ]]; then
    python scripts/tidy.py --build $build --cache "$cache_dir/tidy"
  fi
done

# What no build for this machine holds.
require_packages g++-mingw-w64-x86-64-posix
mingw=/usr/lib/gcc/x86_64-w64-mingw32/*-posix/include/c++
clang-tidy --quiet base/os/windows/*.cc -- --target=x86_64-w64-mingw32 -std=c++20 -DNOMINMAX -D_WIN32_WINNT=0x0A00 -I. \
  -isystem $mingw -isystem $mingw/x86_64-w64-mingw32 -isystem /usr/x86_64-w64-mingw32/include
clang-tidy --quiet bindings/web/layout.cc third-party/check_xnnpack.cc -- -std=c++20 -Iruntime/include -Itasks/include \
  -isystem "$(< build/release/prefixes/xnnpack)/include"
clang-tidy --quiet bench/hold_to_avx2.c --
