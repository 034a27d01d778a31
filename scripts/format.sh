#!/usr/bin/env bash
# Formats the C++ and Python files that differ from the last commit, or with --all, every one.
source "$(dirname "$0")/common.sh"
use_python_tools lint

files() {
  if [[ "$scope" == --all ]]; then
    project_files "$@"
  else
    git diff --name-only --diff-filter=d HEAD -- "$@"
    git ls-files --others --exclude-standard -- "$@"
  fi
}

scope="${1:-}"
files '*.c' '*.cc' '*.h' '*.hpp' | xargs -r clang-format -i
files '*.py' '*.pyi' '*.md' | xargs -r ruff format --quiet
