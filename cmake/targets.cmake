# How every target of the project is compiled.

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)

if(PROJECT_IS_TOP_LEVEL)
  if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "The build type" FORCE)
  endif()
  string(REPLACE "-O3" "-O2" CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")
  find_program(XNNGRAPH_CCACHE ccache)
  if(XNNGRAPH_CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
    set(CMAKE_CXX_COMPILER_LAUNCHER "${XNNGRAPH_CCACHE}")
  endif()
endif()

set(xg_generated_dir "${PROJECT_BINARY_DIR}/generated")
set(xg_empty_source "${xg_generated_dir}/empty.cc")
file(CONFIGURE OUTPUT "${xg_empty_source}" CONTENT "")

set(xg_warnings -Wall -Wextra -Wno-missing-field-initializers -Wno-psabi)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # GCC 12 raises these falsely inside std::string, std::optional and its own AVX-512 intrinsics.
  list(APPEND xg_warnings -Wno-restrict -Wno-maybe-uninitialized)
elseif(CMAKE_CXX_COMPILER_VERSION VERSION_GREATER_EQUAL 19)
  # Raised inside GCC 12's std::stable_sort and its kin.
  list(APPEND xg_warnings -Wno-deprecated-declarations)
endif()
if(XNNGRAPH_WERROR)
  list(APPEND xg_warnings -Werror)
endif()

# A target's flavour sets its flags and its precompiled header.
set(xg_lean_options -fno-exceptions -fno-rtti)
set(xg_full_options "")
set(xg_c_options -fvisibility=hidden)
set(xg_test_options $<$<NOT:$<CONFIG:Debug>>:-O1>)

function(xg_set_options target flavour)
  # The last flag keeps executables and libraries alike, so that they can share a precompiled header.
  target_compile_options(${target} PRIVATE
    ${xg_warnings} ${xg_${flavour}_options} -ffunction-sections -fdata-sections -fPIC)
  target_link_options(${target} PRIVATE $<IF:$<PLATFORM_ID:Darwin,iOS>,LINKER:-dead_strip,LINKER:--gc-sections>)
endfunction()

function(xg_set_includes target)
  target_include_directories(${target} PRIVATE "${PROJECT_SOURCE_DIR}" "${PROJECT_SOURCE_DIR}/runtime/include"
    "${PROJECT_SOURCE_DIR}/lowering/include" "${PROJECT_SOURCE_DIR}/tasks/include")
  target_include_directories(${target} SYSTEM PRIVATE "${xg_generated_dir}")
  target_compile_definitions(${target} PRIVATE XG_VERSION="${PROJECT_VERSION}")
endfunction()

# Neighbouring files instantiate the same templates, so they compile far quicker as one.
function(xg_batch_sources target)
  set(files_per_batch 10)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${target} SOURCES)
  # Highway includes each of its files again for every instruction set.
  list(FILTER sources EXCLUDE REGEX "/simd/[^/]*$")
  list(REMOVE_ITEM sources "${xg_empty_source}")
  foreach(source IN LISTS sources)
    cmake_path(ABSOLUTE_PATH source NORMALIZE)
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(RELATIVE_PATH folder BASE_DIRECTORY "${PROJECT_SOURCE_DIR}")
    string(MAKE_C_IDENTIFIER "${folder}" folder)
    list(LENGTH files_in_${folder} index)
    list(APPEND files_in_${folder} "${source}")
    math(EXPR batch "${index} / ${files_per_batch}")
    set_source_files_properties("${source}" PROPERTIES UNITY_GROUP ${folder}_${batch})
  endforeach()
endfunction()

function(xg_configure_target target flavour)
  xg_set_options(${target} ${flavour})
  xg_set_includes(${target})
  target_precompile_headers(${target} REUSE_FROM xg_${flavour}_pch)
  if(XNNGRAPH_UNITY)
    xg_batch_sources(${target})
  endif()
endfunction()

# xg_export_only(<shared library> <pattern>...) hides every other symbol, those of static dependencies included.
function(xg_export_only target)
  set(script "${CMAKE_CURRENT_BINARY_DIR}/${target}.exports")
  if(APPLE)
    list(TRANSFORM ARGN PREPEND "_")
    list(JOIN ARGN "\n" patterns)
    file(CONFIGURE OUTPUT "${script}" CONTENT "${patterns}\n")
    target_link_options(${target} PRIVATE "LINKER:-exported_symbols_list,${script}")
  else()
    file(CONFIGURE OUTPUT "${script}" CONTENT "{ global: ${ARGN}; local: *; };\n")
    target_link_options(${target} PRIVATE "LINKER:--version-script=${script}")
  endif()
  if(ANDROID)
    # Android 15 and later may have 16 KB pages.
    target_link_options(${target} PRIVATE "LINKER:-z,max-page-size=16384")
  endif()
  set_property(TARGET ${target} APPEND PROPERTY LINK_DEPENDS "${script}")
endfunction()

# Every .cc file below a folder, so that adding a file needs no edit here.
function(xg_glob_sources out folder)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/${folder}/*.cc")
  if(NOT sources)
    set(sources "${xg_empty_source}")
  endif()
  set(${out} ${sources} PARENT_SCOPE)
endfunction()

# xg_add_library(<folder> [LEAN] [EXCLUDE <subfolder>] [LINK <target>...]) defines xg_<folder>.
# LEAN code has no exceptions and no RTTI.
function(xg_add_library folder)
  cmake_parse_arguments(PARSE_ARGV 1 arg "LEAN" "EXCLUDE" "LINK")
  xg_glob_sources(sources ${folder})
  if(arg_EXCLUDE)
    xg_glob_sources(excluded ${arg_EXCLUDE})
    list(REMOVE_ITEM sources ${excluded})
  endif()
  add_library(xg_${folder} STATIC ${sources} "${xg_empty_source}")
  if(arg_LEAN)
    xg_configure_target(xg_${folder} lean)
  else()
    xg_configure_target(xg_${folder} full)
  endif()
  target_link_libraries(xg_${folder} PUBLIC ${arg_LINK})
endfunction()
