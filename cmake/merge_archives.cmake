# A script that merges the static libraries PARTS into OUTPUT.

get_filename_component(folder "${OUTPUT}" DIRECTORY)
set(scratch "${folder}/merging")
file(REMOVE_RECURSE "${OUTPUT}" "${scratch}")
file(MAKE_DIRECTORY "${scratch}")
if(USE_LIBTOOL)
  execute_process(COMMAND xcrun libtool -static -o "${OUTPUT}" ${PARTS} COMMAND_ERROR_IS_FATAL ANY)
else()
  # An ar script cannot quote a path, so it works on links with plain names.
  set(script "create merged.a\n")
  foreach(part IN LISTS PARTS)
    get_filename_component(name "${part}" NAME)
    file(CREATE_LINK "${part}" "${scratch}/${name}" SYMBOLIC)
    string(APPEND script "addlib ${name}\n")
  endforeach()
  file(WRITE "${scratch}/script" "${script}save\nend\n")
  execute_process(COMMAND "${AR}" -M INPUT_FILE "${scratch}/script" WORKING_DIRECTORY "${scratch}"
    COMMAND_ERROR_IS_FATAL ANY)
  file(RENAME "${scratch}/merged.a" "${OUTPUT}")
endif()
file(REMOVE_RECURSE "${scratch}")
