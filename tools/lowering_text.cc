#include "tools/lowering_text.h"

#include <algorithm>

#include "base/text.h"
#include "tools/table.h"

namespace xg::tools {
namespace {

// A heading, over a table whose first column counts. Empty without rows.
std::string section(const std::string& heading, std::vector<Row> rows) {
  if (rows.empty()) return "";
  const std::string alignment = "r" + std::string(rows[0].size() - 1, 'l');
  return cat(heading, ":\n", format_table(alignment, std::move(rows)));
}

std::vector<Row> delegated_rows(const serializer::Written& written) {
  std::vector<std::pair<std::string, size_t>> nodes(written.delegated.begin(), written.delegated.end());
  std::ranges::stable_sort(nodes, std::greater(), [](const auto& node) { return node.second; });
  std::vector<Row> rows;
  rows.reserve(nodes.size());
  for (const auto& [name, count] : nodes) rows.push_back({cat(count), name});
  return rows;
}

std::vector<Row> kernel_rows(const serializer::Written& written) {
  std::vector<Row> rows;
  for (const auto& [name, reasons] : written.kernels) {
    for (const auto& [reason, count] : reasons) rows.push_back({cat(count), name, reason});
  }
  return rows;
}

std::vector<Row> fused_rows(const serializer::Written& written, const passes::Tally& tally) {
  std::vector<Row> rows;
  const auto add = [&](size_t count, std::string_view what) {
    if (count > 0 && !what.empty()) rows.push_back({cat(count), std::string(what)});
  };
  for (const auto& [what, count] : tally) add(count, what);
  add(written.fused_activations, "activations fused into the node before");
  add(written.implicit_dequantizes, "dequantizes made implicit");
  return rows;
}

}  // namespace

std::string counted(size_t count, std::string_view noun) { return cat(count, ' ', noun, count == 1 ? "" : "s"); }

std::string steps_text(const serializer::Written& written, const passes::Tally& tally) {
  return section(cat("Delegated to XNNPACK, in ", counted(written.delegate_steps, "step")), delegated_rows(written)) +
         section(cat("On kernels, in ", counted(written.kernel_steps, "step")), kernel_rows(written)) +
         section("Fused", fused_rows(written, tally));
}

std::string relaxations_text(const std::vector<std::string>& notes) {
  std::string text = notes.empty() ? "" : "May differ from PyTorch:\n";
  for (const std::string& note : notes) text += cat("  ", note, '\n');
  return text;
}

}  // namespace xg::tools
