#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "formats/zip_archive.h"
#include "graph/tensor.h"
#include "importers/pt2/archive/pickle.h"

namespace xg::importers::pt2 {

// A view of a storage, after checking that every element lies inside it. `what` names the tensor in errors.
graph::Tensor view_of_storage(const formats::SharedBytes& storage, DType dtype, graph::Dims sizes, graph::Dims strides,
                              int64_t offset, std::string_view what);

// The top folder of an archive that PyTorch wrote, with its slash.
std::string top_folder(const formats::ZipArchive& zip);

// A Python object inside what torch.save wrote: a zip of one pickle and raw storages.
class SavedObject {
 public:
  explicit SavedObject(const formats::SharedBytes& file);

  bool is_tensor() const;  // A plain one, rather than a subclass that wraps others.
  graph::Tensor tensor() const;

  // Of a tensor subclass.
  std::string class_name() const;
  SavedObject attribute(std::string_view name) const;

  // The leaves of nested tuples, lists and dicts, in order. A number becomes a tensor of rank 0.
  std::vector<SavedObject> leaves() const;

 private:
  struct File;

  SavedObject(std::shared_ptr<File> file, const Pickled& object) : file_(std::move(file)), object_(&object) {}

  std::shared_ptr<File> file_;
  const Pickled* object_;
};

}  // namespace xg::importers::pt2
