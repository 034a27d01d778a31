#pragma once

#include <map>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "graph/builder.h"
#include "importers/pt2/archive/program.h"
#include "importers/pt2/expression.h"

namespace xg::importers::pt2 {

// What the export's symbols stand for. Most follow from the shapes of the inputs; the others come from data.
class Symbols {
 public:
  // A symbol from data is a size of some result, or an integer that is measured once it is needed as a size.
  struct FromData {
    std::map<std::string, graph::Size> sizes;
    std::map<std::string, graph::Value> integers;
  };

  explicit Symbols(const Program& program);

  // Starts a translation into this graph.
  void begin(graph::Graph& graph);

  graph::Size size(const SavedSize& saved);
  graph::Shape shape(const TensorMeta& meta);
  // Nothing if it would have to be measured, or is not known yet.
  std::optional<graph::Size> known_size(const SavedSize& saved);

  // If `saved` holds a symbol that has no meaning yet, these give it one, and return true.
  bool define(const SavedSize& saved, const graph::Size& size);
  bool define(const SavedSize& saved, graph::Value integer);
  // An assertion that this size is at least 2 is not the model's own.
  void waive_assumed_minimum(const SavedSize& saved);
  bool is_waived(std::string_view assertion) const;
  // What a body defines has no meaning after it.
  FromData& from_data() { return from_data_; }

  // Adds the conditions under which the export is valid, and which the symbols' ranges do not already state.
  void add_guards();
  // Takes 0 out of the range of each size that the guards never let be 0. True if there was one.
  bool exclude_empty(const std::vector<graph::Guard>& guards);

  // An integer argument is data. Adds checks that it lies in its range, or equals the size that it is tied to.
  void check_integer_input(graph::Value value, const std::string& name);

 private:
  struct Symbol {
    std::string place;  // "x.shape[0]", or an expression in it.
    int64_t example = 0;
    int64_t min = 1;
    int64_t max = INT64_MAX;
  };

  void discover(const std::string& input, size_t axis, const SavedSize& saved, bool may_be_empty);
  void narrow(const Range& range);
  graph::Size symbol(const std::string& name, bool may_measure = true);
  graph::Size parse(const SavedSize& saved, bool may_measure);
  bool is_defined(const std::string& name) const;
  Range range_of(const std::string& name) const;
  graph::Size argument_size(const LeafPath& path, int64_t axis);
  std::string readable(const std::string& guard) const;

  const Program& program_;
  graph::Graph* graph_ = nullptr;
  FromData from_data_;
  std::vector<std::string> waived_;
  std::map<std::string, Symbol> symbols_;
  std::vector<const Argument*> arguments_;  // The user's, in order.
  std::unordered_map<std::string, const Argument*> arguments_by_path_;
  std::unordered_map<std::string, graph::Size> parsed_;
};

}  // namespace xg::importers::pt2
