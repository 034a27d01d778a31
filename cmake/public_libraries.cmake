# The targets that other projects link: xnngraph::runtime_static, runtime_shared, tasks, tasks_static and lowering.

include(GNUInstallDirs)

# Gives a target its public name and headers.
function(xg_publish name header_folder)
  add_library(xnngraph::${name} ALIAS xnngraph_${name})
  set_target_properties(xnngraph_${name} PROPERTIES EXPORT_NAME ${name})
  target_include_directories(xnngraph_${name} INTERFACE
    "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/${header_folder}>" "$<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>")
endfunction()

# A shared library of all that `contents` holds, which exports only the symbols that match the further arguments.
function(xg_add_shared_library name file_name contents)
  add_library(xnngraph_${name} SHARED "${xg_empty_source}")
  xg_set_options(xnngraph_${name} lean)
  target_link_libraries(xnngraph_${name} PRIVATE "$<LINK_LIBRARY:WHOLE_ARCHIVE,${contents}>")
  xg_export_only(xnngraph_${name} ${ARGN})
  set_target_properties(xnngraph_${name} PROPERTIES
    OUTPUT_NAME ${file_name} VERSION ${PROJECT_VERSION} SOVERSION 0 LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib")
  if(NOT XNNGRAPH_INSTALL)
    set_target_properties(xnngraph_${name} PROPERTIES EXCLUDE_FROM_ALL ON)
  endif()
endfunction()

add_library(xnngraph_runtime_static INTERFACE)
target_link_libraries(xnngraph_runtime_static INTERFACE "$<BUILD_INTERFACE:$<LINK_ONLY:xg_runtime>>")
xg_publish(runtime_static runtime/include)

xg_add_shared_library(runtime_shared xnngraph xg_runtime "xnng_*")
xg_publish(runtime_shared runtime/include)

if(BUILD_SHARED_LIBS)
  add_library(xnngraph::runtime ALIAS xnngraph_runtime_shared)
else()
  add_library(xnngraph::runtime ALIAS xnngraph_runtime_static)
endif()

if(XNNGRAPH_BUILD_TASKS)
  add_library(xnngraph_tasks_static INTERFACE)
  target_link_libraries(xnngraph_tasks_static INTERFACE "$<BUILD_INTERFACE:$<LINK_ONLY:xg_tasks>>"
    "$<INSTALL_INTERFACE:$<INSTALL_PREFIX>/${CMAKE_INSTALL_LIBDIR}/libxnngraph_tasks.a>" xnngraph_runtime_static)
  xg_publish(tasks_static tasks/include)

  xg_add_shared_library(tasks xnngraph_tasks xg_tasks "xnng_*")
  target_link_libraries(xnngraph_tasks PUBLIC xnngraph_runtime_shared)
  set_target_properties(xnngraph_tasks PROPERTIES INSTALL_RPATH "$<IF:$<PLATFORM_ID:Darwin,iOS>,@loader_path,$ORIGIN>")
  xg_publish(tasks tasks/include)
endif()

if(XNNGRAPH_BUILD_LOWERING)
  xg_add_shared_library(lowering xnngraph_lowering xg_lowering "xnng_lower*")
  xg_publish(lowering lowering/include)
  # lower.h includes xnngraph.h.
  target_include_directories(xnngraph_lowering INTERFACE "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/runtime/include>")
  add_executable(xnngraph::command ALIAS xnngraph_command)
  set_target_properties(xnngraph_command PROPERTIES EXPORT_NAME command)
endif()
