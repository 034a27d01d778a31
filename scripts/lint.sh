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
