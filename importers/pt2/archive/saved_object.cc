#include "importers/pt2/archive/saved_object.h"

#include <algorithm>
#include <optional>

#include "base/checked.h"
#include "base/error.h"
#include "base/limits.h"

namespace xg::importers::pt2 {
namespace {

constexpr std::string_view kRebuildTensor = "torch._utils._rebuild_tensor_v";
constexpr std::string_view kRebuildTyped = "torch._tensor._rebuild_from_type_v2";
constexpr int kMaxWrappers = 8;
constexpr size_t kMaxVisits = size_t{1} << 20;  // Shared and cyclic containers could be walked for ever.

DType storage_dtype(std::string_view storage_class) {
  constexpr std::string_view kNames[] = {"Float", "Half",  "BFloat16", "Double", "Char",
                                         "Byte",  "Short", "Int",      "Long",   "Bool"};  // In DType's order.
  for (size_t i = 0; i < std::size(kNames); ++i) {
    if (storage_class == cat("torch.", kNames[i], "Storage")) return static_cast<DType>(i);
  }
  refuse("a saved tensor has an unsupported dtype (", storage_class, ")");
}

const Pickled& without_parameter_wrappers(const Pickled& object) {
  const Pickled* inner = &object;
  for (int i = 0; i < kMaxWrappers && inner->kind == Pickled::Kind::kCall; ++i) {
    if (inner->text.starts_with("torch._utils._rebuild_parameter")) inner = &inner->argument(0);
  }
  return *inner;
}

// The tuple (storage, offset, sizes, strides, ...) of a plain tensor, or null.
const Pickled* tensor_arguments(const Pickled& wrapped) {
  const Pickled& object = without_parameter_wrappers(wrapped);
  if (object.kind != Pickled::Kind::kCall) return nullptr;
  if (object.text.starts_with(kRebuildTensor)) return object.arguments;
  const bool has_attributes = object.text == kRebuildTyped && object.argument(0).text.starts_with(kRebuildTensor);
  return has_attributes ? &object.argument(2) : nullptr;
}

// What a container holds, or nothing for a leaf. Named tuples hold their arguments, and dataclasses their state.
std::optional<std::vector<const Pickled*>> children(const Pickled& object) {
  const auto values_of = [](const Pickled& dict) {
    std::vector<const Pickled*> values;
    for (size_t i = 1; i < dict.items.size(); i += 2) values.push_back(dict.items[i]);
    return values;
  };
  if (object.kind == Pickled::Kind::kSequence) return object.items;
  if (object.kind == Pickled::Kind::kDict) return values_of(object);
  if (object.kind != Pickled::Kind::kCall || object.text.starts_with("torch.")) return std::nullopt;
  if (!object.items.empty()) return values_of(object);
  return object.state != nullptr ? values_of(*object.state) : object.arguments->items;
}

}  // namespace

graph::Tensor view_of_storage(const formats::SharedBytes& storage, DType dtype, graph::Dims sizes, graph::Dims strides,
                              int64_t offset, std::string_view what) {
  const std::optional<int64_t> count = checked_product(sizes);
  const auto width = static_cast<int64_t>(size_of(dtype));
  XG_REQUIRE(count && *count <= kMaxTensorBytes / width && sizes.size() <= kMaxRank && sizes.size() == strides.size(),
             what, " has the impossible shape ", sizes);
  if (*count == 0) return graph::Tensor::from_bytes(dtype, std::move(sizes), {});
  XG_REQUIRE(!storage.bytes.empty(), what,
             " has no data (0 bytes): the model was exported on the meta device, or with fake tensors; load its "
             "weights before exporting");
  std::optional<int64_t> last = offset;
  for (size_t axis = 0; axis < sizes.size() && last; ++axis) {
    if (sizes[axis] == 1) strides[axis] = 1;
    const std::optional<int64_t> reach = checked_mul(sizes[axis] - 1, strides[axis]);
    last = reach && strides[axis] >= 0 ? checked_add(*last, *reach) : std::nullopt;
  }
  XG_REQUIRE(offset >= 0 && last && *last < static_cast<int64_t>(storage.bytes.size()) / width, what, " of shape ",
             sizes, " lies outside its ", storage.bytes.size(), " bytes of data");
  return {dtype, std::move(sizes), std::move(strides), storage.bytes.data() + offset * width, storage.owner};
}

std::string top_folder(const formats::ZipArchive& zip) {
  for (const std::string& name : zip.names()) {
    // Finder adds this folder when it makes a zip.
    if (!name.starts_with("__MACOSX/")) return name.substr(0, name.find('/') + 1);
  }
  return "";
}

struct SavedObject::File {
  explicit File(const formats::SharedBytes& bytes)
      : zip(bytes), folder(top_folder(zip)), pickle(zip.read(folder + "data.pkl").bytes) {}

  const formats::SharedBytes& storage(const std::string& key) {
    if (!storages.contains(key)) storages.emplace(key, zip.read(cat(folder, "data/", key), false));
    return storages.at(key);
  }

  formats::ZipArchive zip;
  std::string folder;
  Pickle pickle;
  std::unordered_map<std::string, formats::SharedBytes> storages;
};

SavedObject::SavedObject(const formats::SharedBytes& file)
    : file_(std::make_shared<File>(file)), object_(&file_->pickle.root()) {}

bool SavedObject::is_tensor() const { return tensor_arguments(*object_) != nullptr; }

graph::Tensor SavedObject::tensor() const {
  if (object_->kind == Pickled::Kind::kInteger)
    return graph::Tensor::from_integers(DType::kI64, {}, {&object_->integer, 1});
  if (object_->kind == Pickled::Kind::kFloat) return graph::Tensor::from_floats(DType::kF64, {}, {&object_->real, 1});
  const Pickled* arguments = tensor_arguments(*object_);
  if (arguments == nullptr) refuse("a saved object is not a plain tensor with data, but ", class_name());
  XG_REQUIRE(arguments->items.size() >= 4 && arguments->items[0]->kind == Pickled::Kind::kPersistent,
             "a saved tensor is damaged");
  const Pickled& id = *arguments->items[0];  // ("storage", class, key, device, count)
  return view_of_storage(file_->storage(id.argument(2).text), storage_dtype(id.argument(1).text),
                         arguments->items[2]->as_integers(), arguments->items[3]->as_integers(),
                         arguments->items[1]->as_integer(), "a saved tensor");
}

std::string SavedObject::class_name() const {
  const Pickled& object = without_parameter_wrappers(*object_);
  if (object.kind != Pickled::Kind::kCall) return "a built-in Python value";
  return object.text == kRebuildTyped ? object.argument(1).text : object.text;
}

SavedObject SavedObject::attribute(std::string_view name) const {
  const Pickled& object = without_parameter_wrappers(*object_);
  XG_REQUIRE(object.text == kRebuildTyped, class_name(), " is not a tensor subclass");
  const Pickled* state = &object.argument(3);
  // A class with slots saves the pair (attributes, slots).
  if (state->kind == Pickled::Kind::kSequence && !state->items.empty()) state = state->items.front();
  const Pickled* value = state->find(name);
  XG_REQUIRE(value != nullptr, "the saved ", class_name(), " has no attribute ", name);
  return {file_, *value};
}

std::vector<SavedObject> SavedObject::leaves() const {
  std::vector<SavedObject> found;
  std::vector<const Pickled*> pending = {object_};
  for (size_t visits = 1; !pending.empty();) {
    const Pickled& object = *pending.back();
    pending.pop_back();
    if (const auto inner = children(object)) {
      visits += inner->size();
      XG_REQUIRE(visits < kMaxVisits, "a saved object contains itself, or is too large");
      pending.insert(pending.end(), inner->rbegin(), inner->rend());
    } else {
      found.push_back({file_, object});
    }
  }
  return found;
}

}  // namespace xg::importers::pt2
