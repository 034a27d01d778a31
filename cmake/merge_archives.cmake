# A script that makes the archive OUTPUT of the static library LIBRARY and those that it needs, PARTS.
#
# Where linkers can, they are joined into one object, whose only global symbols are the C API's. An application may
# then hold another XNNPACK.

cmake_minimum_required(VERSION 3.24)

get_filename_component(name "${OUTPUT}" NAME_WE)
set(scratch "${OUTPUT}.merging")
file(REMOVE_RECURSE "${OUTPUT}" "${scratch}")
file(MAKE_DIRECTORY "${scratch}")

macro(run)
  execute_process(COMMAND ${ARGN} WORKING_DIRECTORY "${scratch}" COMMAND_ERROR_IS_FATAL ANY)
endmacro()

if(IS_MSVC)
  run("${AR}" /nologo "/out:${OUTPUT}" "${LIBRARY}" ${PARTS})
elseif(SYSTEM STREQUAL "Windows")
  # An ar script cannot quote a path, so it works on copies with plain names.
  set(script "create merged.a\n")
  foreach(part IN LISTS LIBRARY PARTS)
    file(COPY "${part}" DESTINATION "${scratch}")
    cmake_path(GET part FILENAME file)
    string(APPEND script "addlib ${file}\n")
  endforeach()
  file(WRITE "${scratch}/script" "${script}save\nend\n")
  run("${AR}" -M INPUT_FILE "${scratch}/script")
  file(RENAME "${scratch}/merged.a" "${OUTPUT}")
elseif(SYSTEM MATCHES "Darwin|iOS")
  # Apple's linker makes the hidden symbols local by itself.
  run(${LINKER} -r -o ${name}.o -force_load "${LIBRARY}" ${PARTS})
  run(xcrun libtool -static -o "${OUTPUT}" ${name}.o)
else()
  run(${LINKER} -r -nostdlib -o ${name}.o -Wl,--whole-archive "${LIBRARY}" -Wl,--no-whole-archive
    -Wl,--start-group ${PARTS} -Wl,--end-group)
  run("${NM}" --portability --extern-only --defined-only ${name}.o OUTPUT_VARIABLE symbols)
  # C++'s inline functions and variables stay: the linker may keep another's copy of one, and ours must then find that.
  string(REGEX MATCHALL "[^ \n]+ [A-Za-z]" symbols "${symbols}")
  list(FILTER symbols EXCLUDE REGEX "^xnng_|^(_Z|DW\\.ref\\.|__clang_).* [WVu]$")
  list(TRANSFORM symbols REPLACE " .$" "\n")
  file(WRITE "${scratch}/local" ${symbols})
  run("${OBJCOPY}" --localize-symbols=local ${name}.o)
  run("${AR}" rcs "${OUTPUT}" ${name}.o)
endif()
file(REMOVE_RECURSE "${scratch}")
