cmake_minimum_required(VERSION 3.24...4.0)
project(xnngraph VERSION 0.1.0 LANGUAGES C CXX DESCRIPTION "An XNNPACK delegate serializer and runtime")

option(XNNGRAPH_BUILD_LOWERING "Build the lowering side and the command, not only the runtime" ${PROJECT_IS_TOP_LEVEL})
option(XNNGRAPH_BUILD_TESTS "Build the tests" OFF)
option(XNNGRAPH_WERROR "Treat warnings as errors" OFF)

include(cmake/targets.cmake)
include(third-party/dependencies.cmake)
include(cmake/precompiled_headers.cmake)
include(cmake/schemas.cmake)

xg_add_library(base LEAN LINK xg::xxhash)
xg_add_library(schema LEAN LINK xg_base xg::flatbuffers)
add_dependencies(xg_schema xg_schema_headers)
xg_add_library(runtime LEAN LINK xg_schema xg::xnnpack xg::highway)

if(XNNGRAPH_BUILD_LOWERING)
  xg_add_library(graph LINK xg_base)
  xg_add_library(importers LINK xg_graph xg::json xg::zlib)
  xg_add_library(passes LINK xg_graph)
  xg_add_library(visitors LINK xg_graph xg_schema)
  xg_add_library(serializer LINK xg_importers xg_passes xg_visitors)
  xg_add_library(tools EXCLUDE tools/cli LINK xg_serializer xg_runtime)

  xg_glob_sources(command_sources tools/cli)
  if(EXISTS "${PROJECT_SOURCE_DIR}/tools/cli")
    add_executable(xnngraph_command ${command_sources})
    xg_configure_target(xnngraph_command full)
    target_link_libraries(xnngraph_command PRIVATE xg_tools xg::cli11)
    set_target_properties(xnngraph_command PROPERTIES
      OUTPUT_NAME xnngraph RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
  endif()
endif()

if(XNNGRAPH_BUILD_TESTS)
  enable_testing()
  add_subdirectory(test)
endif()
