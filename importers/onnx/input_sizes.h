#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "importers/onnx/datum.h"

namespace xg::importers::onnx {

// The shapes of a model's inputs. Each dimension that is not fixed is a symbol, with the name that the file gives it or
// else that of its input and axis, such as "image_2".
class InputSizes {
 public:
  // Each of `given` is NAME=N, NAME=LOW..HIGH, or INPUT=A,B,... with a number or a name for each axis.
  InputSizes(const StoredGraph& graph, std::span<const std::string> given);

  bool is_input(std::string_view name) const { return shapes_.contains(name); }  // And not a weight.
  Shape shape(std::string_view input) const;

  // A file holds no example sizes, so they start as guesses. This changes them until they meet the guards, and returns
  // whether it had to. Throws if it finds none that do.
  bool fit_examples(const std::vector<graph::Guard>& guards);

 private:
  struct Symbol {
    int64_t lowest = 1;
    int64_t highest = INT64_MAX;
    int64_t example = 1;
  };
  struct Extent {
    int64_t size;  // Unless it has a name.
    std::string name;
  };

  void set_range(const std::string& name, std::string_view range);

  std::map<std::string_view, std::vector<Extent>> shapes_;
  std::map<std::string, Symbol> symbols_;
};

}  // namespace xg::importers::onnx
