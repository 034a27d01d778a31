// A header-only C++20 wrapper of lower.h, whose comments explain the fields.
//
//   auto report = xnngraph::lower("model.pt2", "model.xnng", {.quantize = "dynamic-int8"}).value();

#pragma once

#include <xnngraph/lower.h>

#include <cmath>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>
#include <xnngraph/xnngraph.hpp>

namespace xnngraph {

// Every field has an initializer, so that callers can name only some without a warning.
struct LowerOptions {
  bool fully_delegated = false;
  bool quantized_inputs = false;
  bool quantized_outputs = false;
  bool last_logits_only = false;
  std::string quantize = {};
  int64_t group_size = 0;
  std::vector<std::string> skip = {};
  std::vector<std::string> calibration_files = {};
  std::function<void(std::string_view stage, size_t done, size_t total)> progress = {};  // Must not throw.
  double most_mb = 0;
  double most_kl = 0;
  double least_sqnr = 0;
  int64_t cache_bits = 0;
  bool round_only = false;
  std::vector<std::string> sizes = {};
  bool custom_operators = false;
};

struct LowerReport {
  std::string text;
  uint64_t file_bytes = 0;
  size_t delegate_steps = 0;
  size_t kernel_steps = 0;
  std::optional<double> sqnr_db;
  std::optional<double> kl;
};

inline Result<LowerReport> lower(const std::string& source, const std::string& destination, LowerOptions options = {}) {
  const auto pointers = [](const std::vector<std::string>& texts) {
    std::vector<const char*> result;
    for (const std::string& text : texts) result.push_back(text.c_str());
    return result;
  };
  const std::vector<const char*> sizes = pointers(options.sizes);
  const std::vector<const char*> skip = pointers(options.skip);
  const std::vector<const char*> calibration_files = pointers(options.calibration_files);

  xnng_lower_options plain = XNNG_LOWER_OPTIONS_INIT;
  plain.fully_delegated = options.fully_delegated;
  plain.quantized_inputs = options.quantized_inputs;
  plain.quantized_outputs = options.quantized_outputs;
  plain.last_logits_only = options.last_logits_only;
  plain.quantize = options.quantize.c_str();
  plain.group_size = options.group_size;
  plain.most_mb = options.most_mb;
  plain.most_kl = options.most_kl;
  plain.least_sqnr = options.least_sqnr;
  plain.cache_bits = options.cache_bits;
  plain.round_only = options.round_only;
  plain.custom_operators = options.custom_operators;
  plain.sizes = sizes.data();
  plain.size_count = sizes.size();
  plain.skip = skip.data();
  plain.skip_count = skip.size();
  plain.calibration_files = calibration_files.data();
  plain.calibration_count = calibration_files.size();
  if (options.progress) {
    plain.progress_context = &options;
    plain.progress = [](void* context, const char* stage, size_t done, size_t total) noexcept {
      static_cast<LowerOptions*>(context)->progress(stage, done, total);
    };
  }

  xnng_lower_report* report = nullptr;
  const xnng_status code = xnng_lower(source.c_str(), destination.c_str(), &plain, &report);
  if (code != XNNG_OK) return Status(code, xnng_lower_last_error());
  const std::unique_ptr<xnng_lower_report, void (*)(xnng_lower_report*)> owner(report, xnng_lower_report_free);
  const auto measured = [](double figure) { return std::isnan(figure) ? std::nullopt : std::optional(figure); };
  return LowerReport{report->text,         report->file_bytes,        report->delegate_steps,
                     report->kernel_steps, measured(report->sqnr_db), measured(report->kl)};
}

}  // namespace xnngraph
