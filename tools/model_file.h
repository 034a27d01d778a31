#pragma once

#include <string>
#include <vector>

#include "runtime/model/model.h"
#include "formats/array.h"
#include "tools/verify/verify.h"

namespace xg::tools {

// A model that is ready to open: a .xnng file, or a .pt2 or .pte file lowered to a temporary one.
class ModelFile {
 public:
  explicit ModelFile(std::string path);
  ModelFile(const ModelFile&) = delete;
  ModelFile& operator=(const ModelFile&) = delete;
  ~ModelFile();

  // The model may outlive this object.
  runtime::Model::Handle open(const runtime::ModelOptions& options = {}) const;

  // The example inputs that a .pt2 file holds, by position. Throws, saying why, if there are none.
  std::vector<Array> sample_inputs() const;

 private:
  std::string path_;
  int lowered_ = -1;  // A descriptor of the temporary file, which has no name and so cannot be left behind.
  uint64_t lowered_size_ = 0;
};

// verify() for a .pt2 file. For a .xnng file, a check of its structure and checksums.
VerifyReport verify_file(const std::string& path, const CallSource& calls, const LowerOptions& options, size_t threads);

}  // namespace xg::tools
