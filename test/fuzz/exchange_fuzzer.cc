// Rewraps, loads and runs a .pte, which may be followed by its .ptd. Any other input is read as a .npz or .npy.

#include "base/error.h"
#include "executorch/pte.h"
#include "formats/npz.h"
#include "test/fuzz/fuzzing.h"
#include "test/runtime/exercise.h"

namespace xg::test {
namespace {

constexpr std::string_view kBeforeDataFile = "\n--ptd--\n";

Status try_pte(std::string_view input) {
  const size_t end = input.find(kBeforeDataFile);
  write_scratch("model.ptd", end == std::string_view::npos ? "" : input.substr(end + kBeforeDataFile.size()));
  AtomicFile file = or_throw(AtomicFile::create(scratch_path("model.xnng")));
  executorch::import_pte(write_scratch("model.pte", input.substr(0, end)), file);
  std::vector<std::byte> lowered(file.size());
  or_throw(file.read(0, lowered));
  return exercise(std::move(lowered));
}

bool try_file(std::string_view input) {
  if (executorch::looks_like_pte(std::as_bytes(std::span(input)))) {
    or_throw(try_pte(input));
  } else {
    formats::read_arrays(write_scratch("call.npz", input));
  }
  return true;
}

}  // namespace
}  // namespace xg::test

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string_view input(reinterpret_cast<const char*>(data), size);
  xg::test::require_no_fault(xg::catching([&] { return xg::test::try_file(input); }).status());
  return 0;
}
