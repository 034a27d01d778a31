# Compiles schema/NAME.fbs to a header that is included as "schema/NAME_generated.h".

file(GLOB schemas CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/schema/*.fbs")
set(schema_headers "")
foreach(schema IN LISTS schemas)
  get_filename_component(name "${schema}" NAME_WE)
  set(options --cpp --scoped-enums)
  if(name MATCHES "^(xnn_graph|program)$")
    list(APPEND options --gen-object-api --reflect-names)
  endif()
  set(header "${xg_generated_dir}/schema/${name}_generated.h")
  add_custom_command(OUTPUT "${header}" DEPENDS "${schema}" VERBATIM
    COMMAND "${xg_flatc}" ${options} -o "${xg_generated_dir}/schema" "${schema}")
  list(APPEND schema_headers "${header}")
endforeach()
add_custom_target(xg_schema_headers DEPENDS ${schema_headers})
