# zig's Clang and headers for macOS on Apple silicon, from any system, unoptimized. It needs the Python package `ziglang`.
set(CMAKE_SYSTEM_NAME Darwin)
set(CMAKE_SYSTEM_VERSION 22)
set(CMAKE_SYSTEM_PROCESSOR arm64)
set(CMAKE_C_COMPILER "${CMAKE_CURRENT_LIST_DIR}/zig/cc")
set(CMAKE_CXX_COMPILER "${CMAKE_CURRENT_LIST_DIR}/zig/c++")
set(CMAKE_AR "${CMAKE_CURRENT_LIST_DIR}/zig/ar")
set(CMAKE_RANLIB "${CMAKE_CURRENT_LIST_DIR}/zig/ranlib")
set(CMAKE_INSTALL_NAME_TOOL false)  # Only installing needs it.
set(CMAKE_DISABLE_PRECOMPILE_HEADERS ON)
