#pragma once

#include <map>
#include <string>
#include <utility>

#include "formats/zip_archive.h"
#include "importers/onnx/datum.h"

namespace xg::importers::onnx {

// Makes constants of stored tensors. They are views of the model's file, or of the files beside it that it names.
class Weights {
 public:
  Weights(std::string path, formats::SharedBytes file) : path_(std::move(path)), file_(std::move(file)) {}

  Datum load(const Builder& b, const StoredTensor& stored);

 private:
  formats::SharedBytes bytes_of(const StoredTensor& stored, size_t width, uint64_t expected);
  const formats::SharedBytes& neighbour(const std::string& location);

  std::string path_;
  formats::SharedBytes file_;
  std::map<std::string, formats::SharedBytes> neighbours_;
};

}  // namespace xg::importers::onnx
