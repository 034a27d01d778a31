#include "importers/onnx/weights.h"

#include <algorithm>
#include <charconv>
#include <filesystem>

#include "base/checked.h"
#include "base/error.h"
#include "base/limits.h"
#include "base/os/folders.h"
#include "base/os/paths.h"

namespace xg::importers::onnx {
namespace {

using std::filesystem::path;

constexpr int64_t kMostCopiedElements = 64;

uint64_t location_number(const StoredTensor& stored, std::string_view key, uint64_t fallback) {
  const auto found = stored.location.find(key);
  if (found == stored.location.end()) return fallback;
  const std::string_view text = found->second;
  uint64_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  XG_REQUIRE(error == std::errc() && end == text.data() + text.size(), "the ", key, " of its external data is \"", text,
             "\", which is no number");
  return number;
}

bool lies_within(const path& file, const path& folder) {
  const path way = file.lexically_relative(folder);
  return !way.empty() && *way.begin() != "..";
}

}  // namespace

const formats::SharedBytes& Weights::neighbour(const std::string& location) {
  if (const auto found = neighbours_.find(location); found != neighbours_.end()) return found->second;
  const path folder = path_of(path_).has_parent_path() ? path_of(path_).parent_path() : ".";
  const path relative = path_of(location);
  const std::string outside = cat("its external data, ", location, ", lies outside the model's folder");
  XG_REQUIRE(!location.empty() && location.find('\0') == std::string::npos, "its external data has no location");
  XG_REQUIRE(!relative.has_root_path() && std::ranges::count(relative, path("..")) == 0, outside);
  std::error_code error;
  if (!std::filesystem::is_regular_file(folder / relative, error)) {
    fail(Code::kIo, "its external data is missing: there is no file ", text_of(folder / relative));
  }
  // In Hugging Face's cache, the model and its data are both links into one other folder.
  const std::string real = real_path(text_of(folder / relative));
  XG_REQUIRE(lies_within(path_of(real), path_of(real_path(text_of(folder)))) ||
                 lies_within(path_of(real), path_of(real_path(path_)).parent_path()),
             outside);
  formats::SharedBytes file = formats::map_file(real);
  const std::string_view text(reinterpret_cast<const char*>(file.bytes.data()), file.bytes.size());
  XG_REQUIRE(!text.starts_with("version https://git-lfs"), "its external data, ", location,
             ", is a Git LFS pointer; fetch the file with `git lfs pull`");
  return neighbours_[location] = std::move(file);
}

formats::SharedBytes Weights::bytes_of(const StoredTensor& stored, size_t width, uint64_t expected) {
  if (stored.is_external) {
    const auto found = stored.location.find("location");
    const std::string location(found != stored.location.end() ? found->second : "");
    const formats::SharedBytes& file = neighbour(location);
    const uint64_t offset = location_number(stored, "offset", 0);
    const uint64_t length = location_number(stored, "length", expected);
    XG_REQUIRE(fits(offset, length, file.bytes.size()), "its external data runs past the end of ", location,
               ", which may be cut short");
    return {file.bytes.subspan(offset, length), file.owner};
  }
  if (stored.raw) return {std::as_bytes(std::span(*stored.raw)), file_.owner};
  const auto bytes = std::make_shared<const std::vector<std::byte>>(read_listed_elements(stored, width));
  return {*bytes, bytes};
}

Datum Weights::load(const Builder& b, const StoredTensor& stored) {
  const TypeInfo& type = type_info(stored.type);
  const int64_t count = checked_product(stored.sizes).value_or(-1);
  Dims filled = stored.sizes;
  std::ranges::replace(filled, 0, 1);
  XG_REQUIRE(count >= 0 && checked_product(filled) <= kMaxTensorBytes && filled.size() <= kMaxRank, "its shape, ",
             stored.sizes, ", is not valid");
  const auto expected = static_cast<uint64_t>(ceil_div<int64_t>(count * type.bits, 8));
  const formats::SharedBytes data = bytes_of(stored, size_of(type.stored), expected);
  XG_REQUIRE(data.bytes.size() == expected, "it holds ", data.bytes.size(), " bytes, where ", type_name(stored.type),
             stored.sizes, " takes ", expected);
  const auto view = [&](const Dims& sizes) {
    graph::Tensor tensor = {type.stored, sizes, graph::dense_strides(sizes), data.bytes.data(), data.owner};
    // Protobuf aligns nothing, and a small constant may come to stand for an equal one that must be aligned.
    if (count <= kMostCopiedElements)
      tensor = graph::Tensor::from_bytes(type.stored, sizes, {data.bytes.begin(), data.bytes.end()});
    return b.make(graph::Constant{tensor, is_float(type.stored) && sizes.size() > 1});
  };
  if (type.bits != 4) {
    const Value value = b.cast(view(stored.sizes), type.computed);
    return typed(stored.type == Type::kU16 ? b.binary(Fn::kAnd, value, UINT16_MAX) : value, stored.type);
  }
  // Rows of whole bytes stay rows, so that they can be unpacked a few at a time.
  const bool has_rows = !stored.sizes.empty() && stored.sizes.back() % 2 == 0;
  Dims packed = has_rows ? stored.sizes : Dims{count + 1};
  packed.back() /= 2;
  const Value nibbles = nibbles_of(b, view(packed), stored.type == Type::kI4);
  return typed(has_rows ? nibbles : b.reshape(b.slice(nibbles, 0, 0, count), graph::to_shape(stored.sizes)),
               stored.type);
}

}  // namespace xg::importers::onnx
