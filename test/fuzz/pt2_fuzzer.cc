// Reads a .pt2 (its zip, JSON, size expressions and pickles), lowers it, and loads and runs the result.
//
// Hardly any change to a zip gets past its sizes and checksums. So an input may instead list the entries, each as
// "\n--1--NAME\nCONTENT", and is then zipped here. An entry that is itself a zip lists its own with "--2--".

#include <zlib.h>

#include <algorithm>
#include <random>

#include "base/error.h"
#include "importers/pt2/importer.h"
#include "test/fuzz/fuzzing.h"
#include "test/fuzz/lowering.h"

extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t capacity);

namespace xg::test {
namespace {

std::string little_endian(uint64_t number, size_t bytes) { return {reinterpret_cast<const char*>(&number), bytes}; }

std::string zipped(std::string_view input, int level = 1) {
  const std::string marker = cat("\n--", level, "--");
  if (level > 2 || !input.starts_with(marker)) return std::string(input);
  std::string file;
  std::string directory;
  size_t entries = 0;
  for (; !input.empty(); ++entries) {
    const std::string_view entry = input.substr(marker.size(), input.find(marker, marker.size()) - marker.size());
    input.remove_prefix(marker.size() + entry.size());
    const std::string_view name = entry.substr(0, entry.find('\n'));
    const std::string content = zipped(entry.substr(std::min(name.size() + 1, entry.size())), level + 1);
    const uint64_t crc = crc32_z(0, reinterpret_cast<const Bytef*>(content.data()), content.size());
    const std::string size = little_endian(content.size(), 4);
    const std::string fields =
        cat(std::string(10, '\0'), little_endian(crc, 4), size, size, little_endian(name.size(), 4));
    directory +=
        cat("PK\1\2", std::string(2, '\0'), fields, std::string(10, '\0'), little_endian(file.size(), 4), name);
    file += cat("PK\3\4", fields, name, content);
  }
  const std::string count = little_endian(entries, 2);
  return cat(file, directory, "PK\5\6", little_endian(0, 4), count, count, little_endian(directory.size(), 4),
             little_endian(file.size(), 4), little_endian(0, 2));
}

// A damaged export may soundly ask for gigabytes of constants to be computed, which shows nothing.

bool try_export(std::string_view input) {
  // An allocation of the exact size, so that a read past the end is seen.
  const std::string archive = zipped(input);
  const auto owner = std::make_shared<const std::vector<std::byte>>(copy_of(std::as_bytes(std::span(archive))));
  const formats::SharedBytes bytes{*owner, owner};
  require_no_fault(catching([&] { return importers::read_sample_inputs(bytes); }).status());
  return lower_and_run(importers::import_pt2(bytes));
}

// The JSON values without parts: numbers and strings after a colon or inside an array.
std::vector<std::string_view> json_leaves(std::string_view text) {
  std::vector<std::string_view> leaves;
  for (size_t at = 1; at < text.size(); ++at) {
    if (std::string_view(":[,").find(text[at - 1]) == std::string_view::npos) continue;
    const size_t end = text[at] == '"' ? text.find('"', at + 1) + 1 : text.find_first_not_of("-.0123456789e", at);
    if (end > at && end < text.size() && text[end] != ':') leaves.push_back(text.substr(at, end - at));
  }
  return leaves;
}

// Replaces a string with another of the input, or a number with one at an edge. The JSON stays well-formed.
std::string change_a_leaf(std::string_view text, std::minstd_rand& random) {
  constexpr std::array kNumbers = {"0",
                                   "1",
                                   "2",
                                   "3",
                                   "4",
                                   "5",
                                   "7",
                                   "-1",
                                   "-2",
                                   "-5",
                                   "17",
                                   "0.5",
                                   "1e39",
                                   "65536",
                                   "2147483648",
                                   "4611686018427387904",
                                   "9223372036854775807",
                                   "-9223372036854775808"};
  const std::vector<std::string_view> leaves = json_leaves(text);
  if (leaves.empty()) return std::string(text);
  const std::string_view old = leaves[random() % leaves.size()];
  const std::string_view fresh =
      old[0] == '"' ? leaves[random() % leaves.size()] : kNumbers[random() % kNumbers.size()];
  return std::string(text).replace(old.data() - text.data(), old.size(), fresh);
}

}  // namespace
}  // namespace xg::test

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string_view input(reinterpret_cast<const char*>(data), size);
  xg::test::require_no_fault(xg::catching([&] { return xg::test::try_export(input); }).status());
  return 0;
}

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t capacity, unsigned seed) {
  std::minstd_rand random(seed);
  if (random() % 3 == 0 || size == 0 || data[0] != '\n') return LLVMFuzzerMutate(data, size, capacity);
  const std::string changed = xg::test::change_a_leaf({reinterpret_cast<const char*>(data), size}, random);
  if (changed.size() > capacity) return size;
  std::ranges::copy(changed, data);
  return changed.size();
}
