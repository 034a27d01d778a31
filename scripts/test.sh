#!/usr/bin/env bash
# Builds everything and runs the tests. Arguments go to ctest, such as `-R runtime`.
source "$(dirname "$0")/common.sh"
build_preset release
ctest --test-dir build/release --output-on-failure --no-tests=error --parallel "$(getconf _NPROCESSORS_ONLN)" "$@"
