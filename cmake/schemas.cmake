# Compiles FOLDER/NAME.fbs to a header that is included as "FOLDER/NAME_generated.h".

set(schema_headers "")
foreach(schema schema/program/program schema/xnn/xnn_graph executorch/pte)
  cmake_path(GET schema PARENT_PATH folder)
  set(options --cpp --scoped-enums)
  if(folder MATCHES "^schema/")
    list(APPEND options --gen-object-api --reflect-names)
  endif()
  set(header "${xg_generated_dir}/${schema}_generated.h")
  add_custom_command(OUTPUT "${header}" DEPENDS "${PROJECT_SOURCE_DIR}/${schema}.fbs" VERBATIM
    COMMAND "${xg_flatc}" ${options} -o "${xg_generated_dir}/${folder}" "${PROJECT_SOURCE_DIR}/${schema}.fbs")
  list(APPEND schema_headers "${header}")
endforeach()
add_custom_target(xg_schema_headers DEPENDS ${schema_headers})
