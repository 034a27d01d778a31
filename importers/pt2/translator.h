#pragma once

#include <map>
#include <span>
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

  // One iteration of a vmap.
  struct Batch {
    Value index;
    Values rows = {};
    std::vector<const ExportedNode*> ends = {};  // The nodes that stack them.
  };

  void run_nodes(const ExportedGraph& scope, std::span<const ExportedNode> nodes, Names& names);
  std::vector<Datum> translate(const ExportedGraph& scope, const ExportedNode& node, const Names& names);
  std::vector<Datum> higher_order(Call& call, std::string_view name);
  std::vector<Datum> inline_graph(Call& call, size_t position);
  Values run_body(Call& call, const ExportedGraph& body, const Values& values, const std::vector<Datum>& shared);
  std::vector<Datum> taken_branch(Call& call);
  std::vector<Datum> while_loop(Call& call);
  std::vector<Datum> over_rows(Call& call, const Values& initial, const Values& mapped,
                               const std::vector<Datum>& shared);
  std::vector<Datum> associative_scan(Call& call);
  // Takes the nodes of a vmap, from the one that starts it. Returns how many those are.
  size_t run_batched(const ExportedGraph& scope, std::span<const ExportedNode> nodes, Names& names);
  std::vector<Datum> change_batching(Call& call, const ExportedNode& node);
  std::vector<Datum> stand_ins(const ExportedGraph& scope, const ExportedNode& node);

  Context& context_;
  std::map<int64_t, Batch> batches_;  // By level, from 1.
  std::vector<std::string> refusals_;
  std::vector<std::pair<Value, Alias>> stand_ins_;
  bool skipped_an_effect_ = false;
};

// A copy that shares no memory with the datum, for a body to read.
Datum detached(Context& context, Datum datum);

inline constexpr std::string_view kBatching = "torch._functorch.predispatch.";

}  // namespace xg::importers::pt2
