# Defines xnngraph::runtime, which is xnngraph::runtime_shared if BUILD_SHARED_LIBS is on and xnngraph::runtime_static
# otherwise. If the lowering side was built, there are also xnngraph::lowering and xnngraph::command; and
# if the tasks library was, xnngraph::tasks, which is shared, and xnngraph::tasks_static.

include(CMakeFindDependencyMacro)
find_dependency(Threads)
include("${CMAKE_CURRENT_LIST_DIR}/xnngraph-targets.cmake")

if(NOT TARGET xnngraph::runtime)
  if(BUILD_SHARED_LIBS)
    add_library(xnngraph::runtime ALIAS xnngraph::runtime_shared)
  else()
    add_library(xnngraph::runtime ALIAS xnngraph::runtime_static)
  endif()
endif()
