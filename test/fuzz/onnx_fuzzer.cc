// Imports, lowers and runs an ONNX model. Its own bytes are also the one file of external data beside it.

#include <array>
#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>
#include <random>

#include "importers/onnx/importer.h"
#include "test/fuzz/lowering.h"

extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t capacity);

namespace xg::test {
namespace {

bool try_model(std::string_view input) {
  // An allocation of the exact size, so that a read past the end is seen.
  const auto owner = std::make_shared<const std::vector<std::byte>>(copy_of(std::as_bytes(std::span(input))));
  write_scratch("weights.bin", input);
  return lower_and_run(importers::import_onnx(scratch_path("model.onnx"), {*owner, owner}));
}

struct Field {
  uint32_t number;
  protozero::pbf_wire_type type;
  uint64_t integer;
  std::string bytes;
};

// Nothing unless it is a whole message.
std::vector<Field> fields_of(std::string_view message) {
  using enum protozero::pbf_wire_type;
  std::vector<Field> fields;
  try {
    for (protozero::pbf_reader reader(message.data(), message.size()); reader.next();) {
      Field& field = fields.emplace_back(Field{reader.tag(), reader.wire_type(), 0, ""});
      if (field.type == fixed64) return {};
      if (field.type == length_delimited) field.bytes = reader.get_string();
      if (field.type != length_delimited)
        field.integer = field.type == varint ? reader.get_uint64() : reader.get_fixed32();
    }
  } catch (const protozero::exception&) {
    return {};
  }
  return fields;
}

// Changes one field, at any depth, and mends the lengths around it. `words` collects texts to put in other places.
std::string change_a_field(std::string_view message, std::minstd_rand& random, std::vector<std::string>& words) {
  using enum protozero::pbf_wire_type;
  constexpr std::array<int64_t, 14> kEdges = {0, 1, 2, 3, 4, 7, 17, -1, -2, -5, 65536, INT32_MAX, INT64_MAX, INT64_MIN};
  std::vector<Field> fields = fields_of(message);
  if (fields.empty()) return words.empty() ? "" : words[random() % words.size()];
  for (const Field& field : fields) {
    for (const Field& inner : fields_of(field.bytes)) {
      if (!inner.bytes.empty() && inner.bytes.size() < 40) words.push_back(inner.bytes);
    }
  }
  // The longer of two is taken, since most of a model is in its graph.
  const auto any = [&] { return fields.begin() + static_cast<ptrdiff_t>(random() % fields.size()); };
  auto chosen = any();
  if (const auto other = any(); other->bytes.size() > chosen->bytes.size()) chosen = other;
  if (random() % 16 == 0) {
    fields.erase(chosen);
  } else if (random() % 16 == 0) {
    fields.push_back(*chosen);
  } else if (chosen->type == length_delimited) {
    chosen->bytes = change_a_field(chosen->bytes, random, words);
  } else {
    chosen->integer = kEdges[random() % kEdges.size()];
  }
  std::string changed;
  protozero::pbf_writer writer(changed);
  for (const Field& field : fields) {
    if (field.type == length_delimited) writer.add_string(field.number, field.bytes);
    if (field.type == varint) writer.add_uint64(field.number, field.integer);
    if (field.type == fixed32) writer.add_fixed32(field.number, static_cast<uint32_t>(field.integer));
  }
  return changed;
}

}  // namespace
}  // namespace xg::test

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string_view input(reinterpret_cast<const char*>(data), size);
  xg::test::require_no_fault(xg::catching([&] { return xg::test::try_model(input); }).status());
  return 0;
}

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t capacity, unsigned seed) {
  std::minstd_rand random(seed);
  if (random() % 4 == 0) return LLVMFuzzerMutate(data, size, capacity);
  std::vector<std::string> words;
  const std::string changed = xg::test::change_a_field({reinterpret_cast<const char*>(data), size}, random, words);
  if (changed.size() > capacity) return size;
  std::ranges::copy(changed, data);
  return changed.size();
}
