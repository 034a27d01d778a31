#pragma once

#include <map>
#include <string>
#include <unordered_map>
#include <vector>

#include "graph/builder.h"
#include "importers/pt2/archive/program.h"
#include "importers/pt2/expression.h"

namespace xg::importers::pt2 {

// The sizes that the shapes of a program's inputs decide.
class Symbols {
 public:
  explicit Symbols(const Program& program);

  // These refuse a size that depends on data.
  graph::Size size(const SavedSize& saved);
  graph::Shape shape(const TensorMeta& meta);

  // Adds the conditions under which the export is valid, and which the symbols' ranges do not already state.
  void add_guards(graph::Graph& graph);

  // An integer argument is data. Adds checks that it lies in its range, or equals the size that it is tied to.
  void check_integer_input(const graph::Builder& b, graph::Value value, const std::string& name);

 private:
  struct Symbol {
    std::string place;  // "x.shape[0]", or an expression in it.
    int64_t example = 0;
    int64_t min = 1;
    int64_t max = INT64_MAX;
  };

  void discover(const std::string& input, size_t axis, const SavedSize& saved, bool may_be_empty);
  void narrow(const Range& range);
  graph::Size symbol(const std::string& name) const;
  graph::Size argument_size(const LeafPath& path, int64_t axis);
  std::string readable(const std::string& guard) const;

  const Program& program_;
  std::map<std::string, Symbol> symbols_;
  std::vector<const Argument*> arguments_;  // The user's, in order.
  std::unordered_map<std::string, const Argument*> arguments_by_path_;
  std::unordered_map<std::string, graph::Size> parsed_;
};

}  // namespace xg::importers::pt2
