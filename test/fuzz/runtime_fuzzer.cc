// Loads and runs a .xnng file, whose checksum is first mended, or a bare XNNGraph payload.

#include "test/fuzz/fuzzing.h"
#include "test/runtime/exercise.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  xg::test::require_no_fault(xg::test::exercise(xg::test::copy_of(std::as_bytes(std::span(data, size)))));
  return 0;
}
