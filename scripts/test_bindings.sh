#!/usr/bin/env bash
# Adds the Python and Java bindings to the release build, and tests them.
source "$(dirname "$0")/common.sh"
require_build_tools
command -v javac > /dev/null || require_packages default-jdk-headless
python3 -c 'import os, sysconfig; os.stat(sysconfig.get_path("include") + "/Python.h")' 2> /dev/null ||
  require_packages python3-dev
use_python_tools test

cmake --preset release -DXNNGRAPH_BUILD_JAVA=ON -DXNNGRAPH_BUILD_PYTHON=ON -DPython_EXECUTABLE="$(command -v python)"
cmake --build build/release --target xnngraph_command xnngraph_python xnngraph_jni xnngraph_jar
scratch=build/release/bindings-test
rm -rf $scratch

cmake --install build/release --component python --prefix $scratch/python > /dev/null
PYTHONPATH=$scratch/python python -m pytest --quiet -p no:cacheprovider test/bindings/python

write_raw_calls $scratch/decoder "${decoder_calls[@]}"
java -Xcheck:jni --add-opens java.base/java.io=ALL-UNNAMED -Djava.library.path=build/release/bindings/java \
  -cp build/release/bindings/java/xnngraph.jar test/bindings/java/BindingTest.java $scratch/decoder \
  test/tasks/generation/fixtures/float.xnng test/tasks/fixtures
