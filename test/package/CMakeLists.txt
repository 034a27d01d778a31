# Uses xnngraph as another project would. CALLS is a folder that test/raw_calls.py has written.
cmake_minimum_required(VERSION 3.24)
project(package_test C CXX)
enable_testing()
add_compile_options(-Wall -Wextra -Wpedantic)

# A folder of headers that stands for the project's own XNNPACK. It is enough to configure with.
if(OWN_XNNPACK)
  foreach(name XNNPACK pthreadpool cpuinfo)
    add_library(${name} INTERFACE IMPORTED GLOBAL)
    target_include_directories(${name} INTERFACE "${OWN_XNNPACK}")
  endforeach()
endif()

if(AS_SUBDIRECTORY)
  add_subdirectory(../.. xnngraph)
else()
  find_package(xnngraph 0.1 REQUIRED)

  add_executable(lower_and_share lower_and_share.cc)
  target_compile_features(lower_and_share PRIVATE cxx_std_20)
  target_link_libraries(lower_and_share PRIVATE xnngraph::lowering xnngraph::runtime)
  add_test(NAME lower_and_share
    COMMAND lower_and_share "${CMAKE_CURRENT_SOURCE_DIR}/../../examples/digits/digits.pt2" digits.xnng)
  add_test(NAME command COMMAND xnngraph::command verify "${CALLS}/model.xnng")
endif()

foreach(kind static shared)
  add_executable(replay_${kind} replay.c)
  target_link_libraries(replay_${kind} PRIVATE xnngraph::runtime_${kind})
  add_test(NAME replay_${kind} COMMAND replay_${kind} "${CALLS}")
endforeach()
