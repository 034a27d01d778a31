#include "passes/passes.h"

#include "graph/bodies.h"

namespace xg::passes {
namespace {

// Patterns are recognised before permutes move, since that would blur them.
constexpr Pass kSimplifying[] = {
    {"fold_constants", fold_constants, ""},
    {"simplify", simplify, ""},
    {"split_stacked_state", split_stacked_state, ""},
    {"fold_constants", fold_constants, ""},
    {"simplify", simplify, ""},
    {"recognize_norms", recognize_norms, "norms and their weights"},
    {"recognize_rope", recognize_rope, "rotary embeddings"},
    {"unround_attention", unround_attention, "", false},
    {"recognize_attention", recognize_attention, "attentions, masks and grouped heads"},
    {"sink_permutes", sink_permutes, ""},
    {"simplify", simplify, ""},
    {"fold_affine", fold_affine, "scales and shifts into weights"},
    {"fold_pads", fold_pads, "pads into convolutions"},
    {"simplify", simplify, ""},
    {"fold_constants", fold_constants, ""},
};

constexpr Pass kFinishing[] = {
    {"fold_constants", fold_constants, ""},
    {"move_quantization", move_quantization, ""},
    {"fold_constants", fold_constants, ""},
    {"fold_pads", fold_pads, "pads into convolutions"},
    {"gather_before_widening", gather_before_widening, "lookups in quantized or 16-bit tables"},
    {"relax_quantization", relax_quantization, "", false},
    {"widen_convolutions", widen_convolutions, "convolutions rearranged for wider products", true, true},
    {"skip_unread_rows", skip_unread_rows, "nodes narrowed to the rows that are read"},
    {"widen_caches_late", widen_caches_late, ""},
    {"fold_constants", fold_constants, ""},
};

}  // namespace

std::span<const Pass> simplifying_passes() { return kSimplifying; }
std::span<const Pass> finishing_passes() { return kFinishing; }

void run_passes(std::span<const Pass> passes, graph::Graph& graph, Tally& tally, const Watcher& watch) {
  for (const Pass& pass : passes) {
    const size_t changes = pass.run(graph);
    if (changes > 0 && !pass.reported_as.empty()) tally[pass.reported_as] += changes;
    if (changes > 0 && watch) watch(pass.name, graph, pass.keeps_results);
  }
  bool keeps_results = true;
  bool has_changed = false;
  graph::change_bodies(graph, [&](graph::Graph& inside) {
    run_passes(passes, inside, tally, [&](std::string_view, const graph::Graph&, bool keeps) {
      keeps_results = keeps_results && keeps;
      has_changed = true;
    });
  });
  if (has_changed && watch) watch("bodies", graph, keeps_results);
}

}  // namespace xg::passes
