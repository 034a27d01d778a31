#pragma once

#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "formats/zip_archive.h"
#include "graph/tensor.h"
#include "importers/pt2/archive/program.h"
#include "importers/pt2/archive/saved_object.h"

namespace xg::importers::pt2 {

// A parameter, buffer or constant.
struct Weight {
  std::string entry;  // Tied weights, and views of one storage, share it.
  bool is_pickled = false;
  std::optional<TensorMeta> meta;
};

// The entries of a .pt2 file. Opening any other file throws, saying what it seems to be instead.
class Archive {
 public:
  // `program` may be empty if there is only one.
  explicit Archive(const formats::SharedBytes& file, std::string program = "");

  static std::vector<std::string> program_names(const formats::SharedBytes& file);

  Program read_program() const;
  std::vector<SavedObject> read_sample_leaves() const;

  const Weight& weight(const std::string& name) const;
  graph::Tensor read_raw(const std::string& name);  // A complex weight gains a last axis for its two parts.
  SavedObject read_pickled(const std::string& name);

 private:
  void read_config(const std::string& kind);
  const formats::SharedBytes& content(const Weight& weight);

  formats::ZipArchive zip_;
  std::string folder_;
  std::string model_;
  std::unordered_map<std::string, Weight> weights_;
  std::unordered_map<std::string, formats::SharedBytes> contents_;
};

}  // namespace xg::importers::pt2
