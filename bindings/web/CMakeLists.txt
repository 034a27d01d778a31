# The C API as a WebAssembly module, which the TypeScript here calls.

xg_list_api(runtime/include runtime_functions)
xg_list_api(tasks/include task_functions)
set(functions malloc free ${runtime_functions} ${task_functions})
list(TRANSFORM functions PREPEND _)
list(JOIN functions "," functions)

add_executable(xnngraph_wasm layout.cc)
xg_set_options(xnngraph_wasm full)
target_link_libraries(xnngraph_wasm PRIVATE xnngraph::tasks_static)
target_link_options(xnngraph_wasm PRIVATE --no-entry -sMODULARIZE -sEXPORT_ES6 -sFILESYSTEM=0
  -sEXPORTED_FUNCTIONS=${functions} -sEXPORTED_RUNTIME_METHODS=HEAPU8)
