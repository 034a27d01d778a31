#pragma once

#include <string>
#include <vector>

#include "base/os/temporary_file.h"
#include "formats/array.h"
#include "runtime/model/model.h"
#include "tools/verify/verify.h"

namespace xg::tools {

// A model that is ready to open: a .xnng file, or a .pt2, .onnx or .pte file lowered to a temporary one.
class ModelFile {
 public:
  explicit ModelFile(std::string path);

  // The model may outlive this object.
  runtime::Model::Handle open(const runtime::ModelOptions& options = {}) const;

  // The same through the C API.
  xnng_status open(const xnng_model_options& options, xnng_model** model) const;

  // The example inputs that a .pt2 file holds, by position. Throws, saying why, if there are none.
  std::vector<formats::Array> sample_inputs() const;

 private:
  std::string path_;
  NamelessFile lowered_;
  uint64_t lowered_size_ = 0;
};

// verify() for a .pt2 or .onnx file. For a .xnng file, a check of its structure and checksums, and a replay().
VerifyReport verify_file(const std::string& path, const lowering::CallSource& calls,
                         const lowering::LowerOptions& options, size_t threads);

}  // namespace xg::tools
