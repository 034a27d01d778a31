# `cmake --install`, and the package that find_package(xnngraph) reads.

include(CMakePackageConfigHelpers)

# The installed static library is one archive with every dependency inside, which is also what Xcode wants.
set(merged "${PROJECT_BINARY_DIR}/lib/libxnngraph.a")
set(parts $<TARGET_FILE:xg_runtime> $<TARGET_FILE:xg_schema> $<TARGET_FILE:xg_base>
  ${xg_xnnpack_archives} ${xg_cpuinfo_archives} ${xg_highway_archives} ${xg_xxhash_archives})
add_custom_command(OUTPUT "${merged}" VERBATIM
  DEPENDS ${parts} "${CMAKE_CURRENT_LIST_DIR}/merge_archives.cmake"
  COMMAND "${CMAKE_COMMAND}" "-DAR=${CMAKE_AR}" "-DUSE_LIBTOOL=${APPLE}" "-DOUTPUT=${merged}" "-DPARTS=${parts}"
    -P "${CMAKE_CURRENT_LIST_DIR}/merge_archives.cmake")
add_custom_target(xnngraph_merged_archive ALL DEPENDS "${merged}")
install(FILES "${merged}" TYPE LIB)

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
if(XNNGRAPH_BUILD_LOWERING)
  install(TARGETS xnngraph_lowering xnngraph_command EXPORT xnngraph)
  install(DIRECTORY lowering/include/ TYPE INCLUDE)
endif()

set(package_dir "${CMAKE_INSTALL_LIBDIR}/cmake/xnngraph")
install(EXPORT xnngraph NAMESPACE xnngraph:: FILE xnngraph-targets.cmake DESTINATION "${package_dir}")
write_basic_package_version_file("${PROJECT_BINARY_DIR}/xnngraph-config-version.cmake" COMPATIBILITY SameMajorVersion)
install(FILES cmake/xnngraph-config.cmake "${PROJECT_BINARY_DIR}/xnngraph-config-version.cmake"
  DESTINATION "${package_dir}")
