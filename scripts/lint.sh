#!/usr/bin/env bash
# Checks the format of all C++ and Python, then runs ruff, mypy and clang-tidy. Needs a build in build/release.
source "$(dirname "$0")/common.sh"
use_python_tools lint

project_files '*.c' '*.cc' '*.h' | xargs clang-format --dry-run --Werror
ruff format --check --quiet
ruff check --quiet
mypy
python scripts/tidy.py --build build/release --cache "$cache_dir/tidy"
