# libFuzzer targets, which only the fuzz preset builds. See scripts/fuzz.sh.

function(xg_add_fuzzer name)
  add_executable(${name}_fuzzer ${name}_fuzzer.cc)
  xg_configure_target(${name}_fuzzer full)
  target_link_libraries(${name}_fuzzer PRIVATE ${ARGN})
  target_link_options(${name}_fuzzer PRIVATE -fsanitize=fuzzer)
endfunction()

xg_add_fuzzer(runtime xg_runtime)
xg_add_fuzzer(pt2 xg_serializer xg_runtime)
xg_add_fuzzer(exchange xg_serializer xg_runtime)
# All of xg_tools would take minutes more to compile.
target_sources(exchange_fuzzer PRIVATE ../../formats/array.cc ../../formats/npy.cc ../../formats/npz.cc)
