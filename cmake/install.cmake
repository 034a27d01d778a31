# `cmake --install`, and the package that find_package(xnngraph) reads.

include(CMakePackageConfigHelpers)

# xg_install_merged(<target> <file name> <library> <archive>...). An installed static library is one archive with its
# dependencies inside, which is also what Xcode wants. It shows only the C API.
function(xg_install_merged target file_name library)
  set(merged "${PROJECT_BINARY_DIR}/lib/${file_name}")
  set(script "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/merge_archives.cmake")
  set(compiler "${CMAKE_C_COMPILER}")
  if(APPLE)
    set(compiler xcrun ld -arch ${CMAKE_SYSTEM_PROCESSOR})
  elseif(CMAKE_C_COMPILER_TARGET)
    list(APPEND compiler --target=${CMAKE_C_COMPILER_TARGET})
  endif()
  add_custom_command(OUTPUT "${merged}" VERBATIM DEPENDS ${library} ${ARGN} "${script}"
    COMMAND "${CMAKE_COMMAND}" "-DSYSTEM=${CMAKE_SYSTEM_NAME}" "-DIS_MSVC=${MSVC}" "-DLINKER=${compiler}" "-DAR=${CMAKE_AR}"
      "-DNM=${CMAKE_NM}" "-DOBJCOPY=${CMAKE_OBJCOPY}" "-DOUTPUT=${merged}" "-DLIBRARY=$<TARGET_FILE:${library}>"
      "-DPARTS=${ARGN}" -P "${script}")
  add_custom_target(${target} ALL DEPENDS "${merged}")
  install(FILES "${merged}" TYPE LIB)
endfunction()

# xg_install_pkg_config(<name> <description> <requirements>)
function(xg_install_pkg_config name description requirements)
  cmake_path(RELATIVE_PATH CMAKE_INSTALL_PREFIX BASE_DIRECTORY "${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig" OUTPUT_VARIABLE up)
  list(TRANSFORM private_libraries PREPEND -l)
  list(JOIN private_libraries " " private_libraries)
  configure_file(cmake/xnngraph.pc.in ${name}.pc @ONLY)
  install(FILES "${PROJECT_BINARY_DIR}/${name}.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")
endfunction()

set(common_archives $<TARGET_FILE:xg_base> ${xg_cpuinfo_archives} ${xg_xxhash_archives})
xg_install_merged(xnngraph_merged_archive ${xg_runtime_archive} xg_runtime $<TARGET_FILE:xg_schema>
  ${xg_xnnpack_archives} ${xg_highway_archives} ${xg_kissfft_archives} ${common_archives})

# A C program that links the archive needs the C++ library too.
set(cxx_libraries ${CMAKE_CXX_IMPLICIT_LINK_LIBRARIES})
list(FILTER cxx_libraries INCLUDE REGEX "^(stdc\\+\\+|c\\+\\+.*|m)$")
foreach(library "$<INSTALL_PREFIX>/${CMAKE_INSTALL_LIBDIR}/${xg_runtime_archive}" Threads::Threads ${cxx_libraries}
    ${xg_system_libraries})
  target_link_libraries(xnngraph_runtime_static INTERFACE "$<INSTALL_INTERFACE:${library}>")
endforeach()

install(TARGETS xnngraph_runtime_static xnngraph_runtime_shared EXPORT xnngraph)
install(DIRECTORY runtime/include/ TYPE INCLUDE)
install(FILES LICENSE "${xg_notices}" TYPE DOC)
set(private_libraries ${cxx_libraries} ${xg_system_libraries})
list(REMOVE_DUPLICATES private_libraries)
xg_install_pkg_config(xnngraph "Runs lowered models on the CPU" "")
if(XNNGRAPH_BUILD_TASKS)
  xg_install_merged(xnngraph_tasks_archive ${xg_tasks_archive} xg_tasks ${xg_pcre2_archives}
    ${xg_utf8proc_archives} ${xg_xgrammar_archives} ${xg_media_archives} ${common_archives})
  xg_install_pkg_config(xnngraph_tasks "Text, speech and images on xnngraph" xnngraph)
  install(TARGETS xnngraph_tasks xnngraph_tasks_static EXPORT xnngraph)
  install(DIRECTORY tasks/include/ TYPE INCLUDE)
endif()
if(XNNGRAPH_BUILD_LOWERING)
  install(TARGETS xnngraph_lowering xnngraph_command EXPORT xnngraph)
  install(DIRECTORY lowering/include/ TYPE INCLUDE)
endif()

set(package_dir "${CMAKE_INSTALL_LIBDIR}/cmake/xnngraph")
install(EXPORT xnngraph NAMESPACE xnngraph:: FILE xnngraph-targets.cmake DESTINATION "${package_dir}")
write_basic_package_version_file("${PROJECT_BINARY_DIR}/xnngraph-config-version.cmake" COMPATIBILITY SameMajorVersion)
install(FILES cmake/xnngraph-config.cmake "${PROJECT_BINARY_DIR}/xnngraph-config-version.cmake"
  DESTINATION "${package_dir}")
