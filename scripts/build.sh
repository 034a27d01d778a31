#!/usr/bin/env bash
# Installs any missing system package and builds build/release/bin/xnngraph.
source "$(dirname "$0")/common.sh"
build_preset release xnngraph_command
