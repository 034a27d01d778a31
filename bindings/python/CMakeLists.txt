find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module OPTIONAL_COMPONENTS Development.SABIModule)
execute_process(COMMAND "${Python_EXECUTABLE}" -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(xnngraph_python STABLE_ABI NB_SUPPRESS_WARNINGS native.cc lowering.cc media.cc runtime.cc text.cc)
xg_set_options(xnngraph_python full)
xg_set_includes(xnngraph_python)
target_link_libraries(xnngraph_python PRIVATE xg_tools xnngraph::tasks_static)
set_target_properties(xnngraph_python PROPERTIES OUTPUT_NAME _native UNITY_BUILD ${XNNGRAPH_UNITY})
# PyTorch has an XNNPACK of its own, in the same process.
xg_export_only(xnngraph_python "PyInit*" "PyModExport*")

install(TARGETS xnngraph_python LIBRARY DESTINATION xnngraph COMPONENT python EXCLUDE_FROM_ALL)
install(DIRECTORY xnngraph DESTINATION . COMPONENT python EXCLUDE_FROM_ALL PATTERN __pycache__ EXCLUDE)
if(SKBUILD)
  install(FILES "${xg_notices}" DESTINATION "${SKBUILD_METADATA_DIR}/licenses" COMPONENT python EXCLUDE_FROM_ALL)
  install(PROGRAMS $<TARGET_FILE:xnngraph_command> DESTINATION "${SKBUILD_SCRIPTS_DIR}" COMPONENT python EXCLUDE_FROM_ALL)
endif()
