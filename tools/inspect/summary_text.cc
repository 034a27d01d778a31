#include <algorithm>

#include "base/table.h"
#include "base/text.h"
#include "lowering/calibration/call.h"
#include "tools/inspect/summary.h"

namespace xg::tools {
namespace {

// A long list is cut to this many rows. The JSON form has them all.
constexpr size_t kMostRows = 40;

std::string section(std::string_view title, std::string_view alignment, std::vector<TableRow> rows) {
  if (rows.empty()) return "";
  const size_t hidden = rows.size() - std::min(rows.size(), kMostRows);
  rows.resize(rows.size() - hidden);
  return cat(title, '\n', format_table(alignment, std::move(rows)),
             hidden > 0 ? cat("  ... and ", hidden, " more; the JSON form has them all\n") : "");
}

std::string ports_text(std::string_view title, const std::vector<runtime::PortInfo>& ports) {
  std::vector<TableRow> rows;
  for (const runtime::PortInfo& port : ports) {
    const auto& quantization = port.quantization;
    rows.push_back(
        {port.name, lowering::type_text(port),
         quantization ? cat("scale ", quantization->scale, ", zero point ", quantization->zero_point) : port.role});
  }
  return section(title, "lll", std::move(rows));
}

std::string sizes_text(const ModelSummary& summary) {
  std::vector<TableRow> rows;
  for (const SymbolSummary& symbol : summary.symbols) {
    rows.push_back({symbol.name, cat(symbol.min, symbol.max == INT64_MAX ? " or more" : cat(" to ", symbol.max)),
                    cat("example ", symbol.example)});
  }
  for (const std::string& guard : summary.guards) rows.push_back({"guard", guard});
  return section("Dynamic sizes", "lll", std::move(rows));
}

std::string state_text(const std::vector<StateSummary>& states) {
  std::vector<TableRow> rows;
  uint64_t total = 0;
  for (const StateSummary& state : states) {
    rows.push_back({state.name, std::string(name_of(state.dtype)), format_bytes(state.bytes)});
    total += state.bytes;
  }
  return section(cat("State: ", format_bytes(total)), "llr", std::move(rows));
}

std::string bytes_text(std::string_view title, const std::map<std::string, uint64_t>& parts) {
  std::vector<TableRow> rows;
  uint64_t total = 0;
  for (const auto& [name, bytes] : parts) {
    rows.push_back({name, format_bytes(bytes)});
    total += bytes;
  }
  return section(cat(title, ": ", format_bytes(total)), "lr", std::move(rows));
}

std::string steps_text(const std::vector<StepSummary>& steps) {
  std::vector<TableRow> rows;
  std::map<std::pair<std::string, std::string>, size_t> reasons;
  size_t kernels = 0;
  for (const StepSummary& step : steps) {
    rows.push_back({cat(rows.size()), step.is_delegate ? "delegate" : "kernel", step.ops_text(), step.place_text()});
    if (step.is_delegate) continue;
    ++kernels;
    ++reasons[{step.ops.front(), step.reason}];
  }
  std::vector<TableRow> reason_rows;
  for (const auto& [key, count] : reasons) reason_rows.push_back({cat(count), key.first, key.second});
  return section(cat("Steps: ", steps.size() - kernels, " delegate, ", kernels, " kernel"), "rlll", std::move(rows)) +
         section("Why kernel steps are not delegated", "rll", std::move(reason_rows));
}

}  // namespace

std::string summary_text(const ModelSummary& summary) {
  const std::string methods = one_line(cat("Method ", summary.method, ", of: ", join(summary.methods, ", ")));
  return cat(summary.methods.size() > 1 ? methods + '\n' : "", ports_text("Inputs", summary.inputs),
             ports_text("Outputs", summary.outputs), sizes_text(summary), state_text(summary.state),
             bytes_text("Weights", summary.weight_bytes), bytes_text("Blobs", summary.blob_bytes),
             "Arena: ", format_bytes(summary.arena_bytes), summary.symbols.empty() ? "\n" : " at the example sizes\n",
             steps_text(summary.steps));
}

}  // namespace xg::tools
