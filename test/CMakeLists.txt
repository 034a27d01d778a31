# The .cc files below test/NAME/ make the executable NAME_test.

# These folders test one library and link no more. The others link everything, and test/support/.
set(schema_links xg_schema)
set(runtime_links xg_runtime)
set(graph_links xg_graph)
set(importers_links xg_importers)
set(tasks_links xg_tasks)

add_link_options(${xg_link_options})
if(EMSCRIPTEN)
  add_link_options(-sNODERAWFS -sEXIT_RUNTIME)
endif()

function(xg_configure_test target)
  xg_configure_target(${target} test)
  target_compile_definitions(${target} PRIVATE XG_TEST_DIR="${CMAKE_CURRENT_SOURCE_DIR}")
  target_link_libraries(${target} PUBLIC ${ARGN} xg::googletest)
endfunction()

# Those need a POSIX shell and signals.
if(XNNGRAPH_BUILD_LOWERING AND NOT WIN32)
  xg_glob_sources(sources test/support)
  add_library(xg_test_support STATIC ${sources})
  xg_configure_test(xg_test_support xg_tools)
endif()

file(GLOB_RECURSE folders CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" *.cc)
list(TRANSFORM folders REPLACE "/.*" "")
list(REMOVE_DUPLICATES folders)
list(REMOVE_ITEM folders support fuzz)
foreach(folder IN LISTS folders)
  if(NOT ${folder}_links)
    set(${folder}_links xg_test_support)
  endif()
  # A folder with a CMakeLists.txt is a project of its own.
  if(TARGET ${${folder}_links} AND NOT EXISTS "${CMAKE_CURRENT_SOURCE_DIR}/${folder}/CMakeLists.txt")
    xg_glob_sources(sources test/${folder})
    add_executable(${folder}_test ${sources})
    xg_configure_test(${folder}_test ${${folder}_links})
    add_test(NAME ${folder} COMMAND ${folder}_test --gtest_brief=1)
  endif()
endforeach()

if(TARGET tasks_test)
  target_link_libraries(tasks_test PUBLIC xg_runtime)
endif()
if(TARGET tools_test)
  add_dependencies(tools_test xnngraph_command)
  target_compile_definitions(tools_test PRIVATE XG_COMMAND="$<TARGET_FILE:xnngraph_command>")
endif()

# For running files that were lowered on another machine.
add_executable(replay package/replay.c)
target_link_libraries(replay PRIVATE xnngraph::runtime_static)

if(XNNGRAPH_SANITIZE MATCHES "fuzzer")
  add_subdirectory(fuzz)
endif()

# Files and a program of the first release, which must keep passing unchanged.
file(GLOB golden_files CONFIGURE_DEPENDS golden/*.xnng)
add_executable(golden_test golden/api.c)
target_link_libraries(golden_test PRIVATE xnngraph::runtime_static)
add_test(NAME golden COMMAND golden_test ${golden_files})
if(MINGW)
  # It reads files as POSIX does.
  file(CONFIGURE OUTPUT binary_files.c CONTENT "#include <fcntl.h>\n#undef _fmode\nint _fmode = _O_BINARY;\n")
  target_sources(golden_test PRIVATE "${CMAKE_CURRENT_BINARY_DIR}/binary_files.c")
endif()
