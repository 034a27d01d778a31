# libFuzzer targets, which only the fuzz preset builds. See scripts/fuzz.sh.

function(xg_add_fuzzer name)
  add_executable(${name}_fuzzer ${name}_fuzzer.cc)
  xg_configure_target(${name}_fuzzer full)
  target_link_libraries(${name}_fuzzer PRIVATE ${ARGN})
  target_link_options(${name}_fuzzer PRIVATE -fsanitize=fuzzer)
endfunction()

xg_add_fuzzer(runtime xg_runtime)
xg_add_fuzzer(pt2 xg_importers xg_passes xg_serializer xg_runtime)
xg_add_fuzzer(onnx xg_importers xg_passes xg_serializer xg_runtime)
xg_add_fuzzer(exchange xg_executorch xg_formats xg_runtime)
xg_add_fuzzer(text xg_tasks)
