# The targets that other projects link: xnngraph::runtime_static, runtime_shared, tasks, tasks_static and lowering.

include(GNUInstallDirs)

set(xg_runtime_archive ${CMAKE_STATIC_LIBRARY_PREFIX}xnngraph${CMAKE_STATIC_LIBRARY_SUFFIX})
set(xg_tasks_archive ${CMAKE_STATIC_LIBRARY_PREFIX}xnngraph_tasks${CMAKE_STATIC_LIBRARY_SUFFIX})

# Gives a target its public name and headers.
function(xg_publish name header_folder)
  add_library(xnngraph::${name} ALIAS xnngraph_${name})
  set_target_properties(xnngraph_${name} PROPERTIES EXPORT_NAME ${name})
  target_include_directories(xnngraph_${name} INTERFACE
    "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/${header_folder}>" "$<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>")
endfunction()

# A shared library of all that `contents` holds, which exports only the functions of its public headers.
function(xg_add_shared_library name file_name contents header_folder)
  add_library(xnngraph_${name} SHARED "${xg_empty_source}")
  xg_set_options(xnngraph_${name} lean)
  xg_publish(${name} ${header_folder})
  target_link_libraries(xnngraph_${name} PRIVATE "$<LINK_LIBRARY:WHOLE_ARCHIVE,${contents}>")
  xg_list_api(${header_folder} functions)
  xg_export_only(xnngraph_${name} ${functions})
  if(WIN32)
    list(JOIN functions "\n" lines)
    file(CONFIGURE OUTPUT "${name}.def" CONTENT "EXPORTS\n${lines}\n")
    target_sources(xnngraph_${name} PRIVATE "${CMAKE_CURRENT_BINARY_DIR}/${name}.def")
    # Its import library must not take the name of the static one.
    set_target_properties(xnngraph_${name} PROPERTIES IMPORT_SUFFIX ".dll${CMAKE_STATIC_LIBRARY_SUFFIX}"
      RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
  endif()
  set_target_properties(xnngraph_${name} PROPERTIES
    OUTPUT_NAME ${file_name} VERSION ${PROJECT_VERSION} SOVERSION 0 LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib")
  if(NOT XNNGRAPH_INSTALL)
    set_target_properties(xnngraph_${name} PROPERTIES EXCLUDE_FROM_ALL ON)
  endif()
endfunction()

add_library(xnngraph_runtime_static INTERFACE)
target_link_libraries(xnngraph_runtime_static INTERFACE "$<BUILD_INTERFACE:$<LINK_ONLY:xg_runtime>>")
xg_publish(runtime_static runtime/include)

if(XNNGRAPH_BUILD_TASKS)
  add_library(xnngraph_tasks_static INTERFACE)
  target_link_libraries(xnngraph_tasks_static INTERFACE "$<BUILD_INTERFACE:$<LINK_ONLY:xg_tasks>>"
    "$<INSTALL_INTERFACE:$<INSTALL_PREFIX>/${CMAKE_INSTALL_LIBDIR}/${xg_tasks_archive}>" xnngraph_runtime_static)
  xg_publish(tasks_static tasks/include)
endif()

if(EMSCRIPTEN)  # It has no shared libraries.
  add_library(xnngraph::runtime ALIAS xnngraph_runtime_static)
  return()
endif()

xg_add_shared_library(runtime_shared xnngraph xg_runtime runtime/include)

if(BUILD_SHARED_LIBS)
  add_library(xnngraph::runtime ALIAS xnngraph_runtime_shared)
else()
  add_library(xnngraph::runtime ALIAS xnngraph_runtime_static)
endif()

if(XNNGRAPH_BUILD_TASKS)
  xg_add_shared_library(tasks xnngraph_tasks xg_tasks tasks/include)
  target_link_libraries(xnngraph_tasks PUBLIC xnngraph_runtime_shared)
  set_target_properties(xnngraph_tasks PROPERTIES INSTALL_RPATH "$<IF:$<PLATFORM_ID:Darwin,iOS>,@loader_path,$ORIGIN>")
endif()

if(XNNGRAPH_BUILD_LOWERING)
  xg_add_shared_library(lowering xnngraph_lowering xg_lowering lowering/include)
  # lower.h includes xnngraph.h.
  target_include_directories(xnngraph_lowering INTERFACE "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/runtime/include>")
  add_executable(xnngraph::command ALIAS xnngraph_command)
  set_target_properties(xnngraph_command PROPERTIES EXPORT_NAME command)
endif()
