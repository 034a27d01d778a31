# `cmake --install`, and the package that find_package(xnngraph) reads.

include(CMakePackageConfigHelpers)

# xg_install_merged(<target> <file name> <archive>...). An installed static library is one archive with its dependencies
# inside, which is also what Xcode wants.
function(xg_install_merged target file_name)
  set(merged "${PROJECT_BINARY_DIR}/lib/${file_name}")
  set(script "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/merge_archives.cmake")
  add_custom_command(OUTPUT "${merged}" VERBATIM DEPENDS ${ARGN} "${script}"
    COMMAND "${CMAKE_COMMAND}" "-DAR=${CMAKE_AR}" "-DUSE_LIBTOOL=${APPLE}" "-DOUTPUT=${merged}" "-DPARTS=${ARGN}" -P "${script}")
  add_custom_target(${target} ALL DEPENDS "${merged}")
  install(FILES "${merged}" TYPE LIB)
endfunction()

xg_install_merged(xnngraph_merged_archive libxnngraph.a $<TARGET_FILE:xg_runtime> $<TARGET_FILE:xg_schema>
  $<TARGET_FILE:xg_base> ${xg_xnnpack_archives} ${xg_cpuinfo_archives} ${xg_highway_archives} ${xg_kissfft_archives} ${xg_xxhash_archives})

# A C program that links the archive needs the C++ library too.
set(cxx_libraries ${CMAKE_CXX_IMPLICIT_LINK_LIBRARIES})
list(FILTER cxx_libraries INCLUDE REGEX "^(stdc\\+\\+|c\\+\\+.*|m)$")
foreach(library "$<INSTALL_PREFIX>/${CMAKE_INSTALL_LIBDIR}/libxnngraph.a" Threads::Threads ${cxx_libraries}
    ${xg_system_libraries})
  target_link_libraries(xnngraph_runtime_static INTERFACE "$<INSTALL_INTERFACE:${library}>")
endforeach()

install(TARGETS xnngraph_runtime_static xnngraph_runtime_shared EXPORT xnngraph)
install(DIRECTORY runtime/include/ TYPE INCLUDE)
install(FILES bindings/swift/module.modulemap DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}/xnngraph")
install(FILES LICENSE TYPE DOC)
if(XNNGRAPH_BUILD_TASKS)
  xg_install_merged(xnngraph_tasks_archive libxnngraph_tasks.a $<TARGET_FILE:xg_tasks> ${xg_pcre2_archives}
    ${xg_utf8proc_archives} ${xg_xgrammar_archives} ${xg_media_archives})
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
