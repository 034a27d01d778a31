#include "lowering/report.h"

#include <algorithm>
#include <map>
#include <tuple>

#include "base/table.h"
#include "base/text.h"

namespace xg::lowering {
namespace {

// A heading, over a table whose first column counts. Empty without rows.
std::string listing(const std::string& heading, std::vector<TableRow> rows) {
  if (rows.empty()) return "";
  const std::string alignment = "r" + std::string(rows[0].size() - 1, 'l');
  return cat(heading, ":\n", format_table(alignment, std::move(rows)));
}

std::vector<TableRow> delegated_rows(const serializer::Written& written) {
  std::vector<std::pair<std::string, size_t>> nodes(written.delegated.begin(), written.delegated.end());
  std::ranges::stable_sort(nodes, std::greater(), [](const auto& node) { return node.second; });
  std::vector<TableRow> rows;
  rows.reserve(nodes.size());
  for (const auto& [name, count] : nodes) rows.push_back({cat(count), name});
  return rows;
}

std::vector<TableRow> kernel_rows(const serializer::Written& written) {
  std::vector<TableRow> rows;
  for (const auto& [name, reasons] : written.kernels) {
    for (const auto& [reason, count] : reasons) rows.push_back({cat(count), name, reason});
  }
  return rows;
}

std::vector<TableRow> fused_rows(const serializer::Written& written, const passes::Tally& tally) {
  std::vector<TableRow> rows;
  const auto add = [&](size_t count, std::string_view what) {
    if (count > 0 && !what.empty()) rows.push_back({cat(count), std::string(what)});
  };
  for (const auto& [what, count] : tally) add(count, what);
  add(written.fused_activations, "activations fused into the node before");
  add(written.implicit_dequantizes, "dequantizes made implicit");
  return rows;
}

// One row for the layers that fared alike. It names them if there is something to explain.
std::vector<TableRow> layer_rows(const std::vector<passes::LayerOutcome>& layers, bool quantized) {
  constexpr size_t kMostNames = 3;
  std::map<std::tuple<std::string_view, std::string, std::string>, std::vector<std::string>> groups;
  for (const passes::LayerOutcome& layer : layers) {
    if (layer.format.empty() != quantized) groups[{layer.kind, layer.format, layer.reason}].push_back(layer.name);
  }
  std::vector<TableRow> rows;
  for (const auto& [key, names] : groups) {
    const auto& [kind, format, reason] = key;
    const size_t shown = std::min(names.size(), kMostNames);
    const std::string list = cat(join(std::span(names).first(shown), ", "),
                                 shown < names.size() ? cat(" and ", names.size() - shown, " more") : "");
    const std::string why = reason.empty() ? "" : cat(quantized ? ", since " : "", reason, " (", list, ")");
    rows.push_back({cat(names.size()), std::string(kind), format + why});
  }
  return rows;
}

}  // namespace

std::string counted(size_t count, std::string_view noun) { return cat(count, ' ', noun, count == 1 ? "" : "s"); }

std::string steps_text(const serializer::Written& written, const passes::Tally& tally) {
  return listing(cat("Delegated to XNNPACK, in ", counted(written.delegate_steps, "step")), delegated_rows(written)) +
         listing(cat("On kernels, in ", counted(written.kernel_steps, "step")), kernel_rows(written)) +
         listing("Fused", fused_rows(written, tally));
}

std::string quantized_text(const passes::QuantizerResult& result, QuantizeScheme scheme) {
  std::vector<TableRow> rows = layer_rows(result.layers, true);
  if (result.integer_operations > 0)
    rows.push_back({cat(result.integer_operations), "other", "sums, means and activations in int8"});
  if (result.balanced_norms > 0)
    rows.push_back({cat(result.balanced_norms), "norm", "rescaled, with the weights after it, to flatten outliers"});
  const std::string heading = scheme == QuantizeScheme::kFloat16
                                  ? "Rounded, and still computed in float32"
                                  : cat("Quantized, with int8 activations whose scales are ",
                                        scheme == QuantizeScheme::kInt8 ? "fixed" : "chosen at run time");
  return (rows.empty() ? "Nothing was quantized\n" : listing(heading, rows)) +
         listing("Not quantized", layer_rows(result.layers, false));
}

std::string relaxations_text(const std::vector<std::string>& notes) {
  std::string text = notes.empty() ? "" : "May differ from the source model:\n";
  for (const std::string& note : notes) text += cat("  ", note, '\n');
  return text;
}

}  // namespace xg::lowering
