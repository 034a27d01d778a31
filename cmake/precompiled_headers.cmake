# One precompiled header per flavour of targets.cmake. Only third-party headers go in, so they are never rebuilt.

set(xg_standard_headers <algorithm> <array> <cmath> <cstdint> <cstring> <functional> <map> <memory> <optional> <span>
  <string> <string_view> <unordered_map> <utility> <variant> <vector>)

function(xg_add_precompiled_header flavour)
  add_library(xg_${flavour}_pch OBJECT "${xg_empty_source}")
  set_target_properties(xg_${flavour}_pch PROPERTIES EXCLUDE_FROM_ALL ON)
  xg_set_options(xg_${flavour}_pch ${flavour})
  target_link_libraries(xg_${flavour}_pch PRIVATE Threads::Threads)
  target_precompile_headers(xg_${flavour}_pch PRIVATE ${xg_standard_headers} ${ARGN})
  # Sanitized builds are made from cold, so there our own costliest headers go in too.
  if(XNNGRAPH_SANITIZE)
    xg_set_includes(xg_${flavour}_pch)
    add_dependencies(xg_${flavour}_pch xg_schema_headers)
    target_link_libraries(xg_${flavour}_pch PRIVATE xg::flatbuffers)
    target_precompile_headers(xg_${flavour}_pch PRIVATE <schema/program/program_generated.h> <schema/xnn/xnn_graph_generated.h>)
    if(XNNGRAPH_BUILD_LOWERING AND NOT flavour STREQUAL "lean")
      target_precompile_headers(xg_${flavour}_pch PRIVATE <graph/rewriter.h>)
    endif()
  endif()
endfunction()

xg_add_precompiled_header(lean)
xg_add_precompiled_header(full)
if(XNNGRAPH_BUILD_TESTS)
  xg_add_precompiled_header(test <random> <gtest/gtest.h> <gmock/gmock.h>)
  target_link_libraries(xg_test_pch PRIVATE xg::googletest)
endif()
