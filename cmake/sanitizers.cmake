# Instruments the project's own code. The dependencies stay as they are, so that they need not be built again.

set(XNNGRAPH_SANITIZE "" CACHE STRING "What to pass to -fsanitize, such as address,undefined")
if(NOT XNNGRAPH_SANITIZE)
  return()
endif()

# The vptr and function checks need RTTI, which the runtime lacks.
set(options -fsanitize=${XNNGRAPH_SANITIZE} -fno-sanitize=vptr $<$<CXX_COMPILER_ID:Clang>:-fno-sanitize=function>
  -fno-sanitize-recover=all)
add_link_options(${options})
# Instrumented SIMD code is slow to compile, so only this machine's best instruction set is built.
add_compile_options(${options} -fno-omit-frame-pointer -march=native -ffp-contract=off)
add_compile_definitions(HWY_COMPILE_ONLY_STATIC)
if(XNNGRAPH_SANITIZE MATCHES "address")
  add_compile_definitions(XG_ADDRESS_SANITIZER _GLIBCXX_ASSERTIONS)
endif()
