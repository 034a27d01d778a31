# The flags of each kind of compiler. A target's flavour (lean, full, c or test) sets its own, and its precompiled header.
# xg_code_options are for the dependencies too.

if(WIN32)
  add_compile_definitions(NOMINMAX WIN32_LEAN_AND_MEAN _WIN32_WINNT=0x0A00)
endif()

if(MSVC)
  set(xg_warnings /W2 /D_CRT_SECURE_NO_WARNINGS /D_CRT_NONSTDC_NO_WARNINGS)
  set(xg_code_options /utf-8 /bigobj /Gy /Zc:__cplusplus)
  set(xg_lean_options /GR-)
  set(xg_link_options /STACK:8388608)
  return()
endif()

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

set(xg_lean_options -fno-exceptions -fno-rtti)
set(xg_c_options -fvisibility=hidden)
set(xg_test_options $<$<NOT:$<CONFIG:Debug>>:-O1>)
# The first keeps executables and libraries alike, so that they can share a precompiled header.
set(xg_code_options -fPIC -ffunction-sections -fdata-sections)
set(xg_link_options LINKER:--gc-sections)

if(APPLE)
  set(xg_link_options LINKER:-dead_strip)
elseif(EMSCRIPTEN)
  set(xg_code_options -msimd128 -fwasm-exceptions)
  list(APPEND xg_test_options -fPIC)
  # Above -O1 the link runs Binaryen, of which conda-forge has too old a version.
  set(xg_link_options ${xg_code_options} -O1 -sALLOW_MEMORY_GROWTH -sMAXIMUM_MEMORY=4GB -sSTACK_SIZE=8MB)
elseif(MINGW)
  set(xg_code_options -Wa,-mbig-obj)
  set(xg_link_options -static LINKER:--stack,8388608)
  if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
    # GCC does not align the stack for the AVX registers that it spills there.
    list(APPEND xg_code_options -Wa,-muse-unaligned-vector-move)
  endif()
endif()
