#include "importers/onnx/ops/table.h"

#include <algorithm>
#include <map>

namespace xg::importers::onnx {
namespace {

const std::vector<Family>& families() {
  static const std::vector<Family> kAll = {elementwise_family(),
                                           activation_family(),
                                           creation_family(),
                                           movement_family(),
                                           slicing_family(),
                                           indexing_family(),
                                           reduction_family(),
                                           product_family(),
                                           window_family(),
                                           resize_family(),
                                           image_family(),
                                           norm_family(),
                                           attention_family(),
                                           recurrent_family(),
                                           signal_family(),
                                           quantization_family(),
                                           control_family(),
                                           sequence_family(),
                                           random_family(),
                                           fused_family(),
                                           fused_attention_family(),
                                           quantized_contrib_family(),
                                           quantized_recurrent_family(),
                                           learner_family()};
  return kAll;
}

Names names_of(const Row& row) {
  Names names;
  for (std::string_view rest = row.names; !rest.empty();) {
    names.push_back(rest.substr(0, rest.find(' ')));
    rest.remove_prefix(std::min(names.back().size() + 1, rest.size()));
  }
  return names;
}

Data as_data(const Call& c, Value result) { return {c.like_inputs(result)}; }
Data as_data(const Call& /*c*/, const Datum& result) { return {result}; }
Data as_data(const Call& /*c*/, const Data& results) { return results; }
Data as_data(const Call& c, const Values& results) {
  Data data;
  for (const Value result : results) data.push_back(c.like_inputs(result));
  return data;
}

}  // namespace

const Row* row_for(std::string_view domain, std::string_view op) {
  static const auto kRows = [] {
    std::map<std::pair<std::string_view, std::string_view>, const Row*> rows;
    for (const Family& family : families()) {
      for (const Row& row : family.rows) {
        for (const std::string_view name : names_of(row)) rows[{family.domain, name}] = &row;
      }
    }
    return rows;
  }();
  const auto found = kRows.find({domain, op});
  return found != kRows.end() ? found->second : nullptr;
}

Data convert(const Row& row, std::string_view domain, Call& call) {
  // These have not changed since the first opset, and a file that holds nothing else may name that.
  const bool is_timeless = row.names == "Not" || row.names == "Identity";
  if (domain.empty() && ((call.opset() < kOldestOpset && !is_timeless) || call.opset() > kNewestOpset)) {
    refuse("the model has opset ", call.opset(), ", and ", kOldestOpset, " to ", kNewestOpset,
           " are supported; onnx.version_converter changes it");
  }
  Data results = std::visit([&](auto converter) { return as_data(call, converter(call)); }, row.converter);
  call.finish();
  return results;
}

std::string operator_reference() {
  std::string text =
      cat("\n# ONNX operators\n\nThe operators that `xnngraph lower` reads from an ONNX model of opset ", kOldestOpset,
          " to ", kNewestOpset,
          ". This part is generated from the tables\nin `importers/onnx/ops/`. [onnx.md](onnx.md) has the limits.\n");
  for (const Family& family : families()) {
    std::vector<std::string> names;
    for (const Row& row : family.rows) {
      for (const std::string_view name : names_of(row)) names.emplace_back(name);
    }
    std::ranges::sort(names);
    text += cat("\n## ", family.title, family.domain.empty() ? "" : cat(" (", family.domain, ")"), "\n\n`",
                join(names, "`, `"), "`\n");
  }
  return text;
}

}  // namespace xg::importers::onnx
