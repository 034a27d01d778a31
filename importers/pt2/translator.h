#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "importers/pt2/call.h"

namespace xg::importers::pt2 {

// Turns an export's nodes into graph nodes. It goes on past a node that it refuses, so that all can be reported at
// once.
class Translator {
 public:
  explicit Translator(Context& context) : context_(context) {}

  // Returns the graph's outputs.
  std::vector<Datum> run(const ExportedGraph& graph, std::vector<Datum> inputs);

  // Throws, listing every refused node, unless nothing that the finished graph computes depends on any.
  void report_refusals(bool results_are_complete) const;

 private:
  using Names = std::unordered_map<std::string, Datum>;

  std::vector<Datum> translate(const ExportedGraph& scope, const ExportedNode& node, const Names& names);
  std::vector<Datum> higher_order(Call& call, std::string_view name);
  std::vector<Datum> inline_graph(Call& call, size_t position);
  std::vector<Datum> both_branches(Call& call);
  std::vector<Datum> unrolled(Call& call, const std::vector<Arg>& initial, const std::vector<Arg>& mapped,
                              const std::vector<Arg>& shared);
  std::vector<Datum> stand_ins(const ExportedGraph& scope, const ExportedNode& node);

  Context& context_;
  std::vector<std::string> refusals_;
  std::vector<std::pair<Value, Alias>> stand_ins_;
  bool skipped_an_effect_ = false;
};

}  // namespace xg::importers::pt2
