// The C API of lower.h.

#include <xnngraph/lower.h>

#include <cmath>
#include <memory>

#include "base/c_options.h"
#include "base/error.h"
#include "base/os/overwrite.h"
#include "lowering/calibration/call_source.h"
#include "lowering/lower.h"

namespace xg::lowering {
namespace {

thread_local std::string last_error;

struct OwnedReport : xnng_lower_report {
  std::string owned_text;
};

const char* required(const char* text, std::string_view name) {
  if (text == nullptr) fail(Code::kInvalidArgument, name, " is null");
  return text;
}

std::vector<std::string> texts(const char* const* items, size_t count, std::string_view name) {
  if (items == nullptr && count > 0) fail(Code::kInvalidArgument, name, " is null");
  std::vector<std::string> result;
  for (size_t i = 0; i < count; ++i) result.emplace_back(required(items[i], cat(name, '[', i, ']')));
  return result;
}

std::unique_ptr<OwnedReport> lower_files(const std::string& source, const std::string& destination,
                                         const xnng_lower_options& plain) {
  std::vector<std::string> inputs = texts(plain.calibration_files, plain.calibration_count, "calibration_files");
  std::string notes;
  const auto notify = [&](const std::string& note) {
    if (notes.find(note) == std::string::npos) notes += cat("note: ", note, '\n');
  };
  LowerOptions options = {.quantize = parse_scheme(plain.quantize != nullptr ? plain.quantize : ""),
                          .skip = texts(plain.skip, plain.skip_count, "skip"),
                          .calibration = call_files(inputs, notify),
                          .sizes = texts(plain.sizes, plain.size_count, "sizes")};
  for_each_option([&](const auto& row) {
    if (plain.*row.plain != 0) options.*row.own = plain.*row.plain;
  });
  if (plain.progress != nullptr) {
    options.progress = [&](std::string_view stage, size_t done, size_t total) {
      plain.progress(plain.progress_context, std::string(stage).c_str(), done, total);
    };
  }
  inputs.push_back(source);
  or_throw(refuse_overwriting({destination}, inputs));

  const LowerReport lowered = or_throw(lower(source, destination, options));
  auto report = std::make_unique<OwnedReport>();
  report->owned_text = printable(notes + lowered.text);
  report->text = report->owned_text.c_str();
  report->file_bytes = lowered.file_bytes;
  report->delegate_steps = lowered.delegate_steps;
  report->kernel_steps = lowered.kernel_steps;
  report->sqnr_db = lowered.sqnr_db.value_or(NAN);
  report->kl = lowered.kl.value_or(NAN);
  return report;
}

}  // namespace
}  // namespace xg::lowering

xnng_status xnng_lower(const char* source, const char* destination, const xnng_lower_options* options,
                       xnng_lower_report** report) {
  using namespace xg::lowering;
  if (report != nullptr) *report = nullptr;
  auto result = xg::catching([&] {
    return lower_files(required(source, "source"), required(destination, "destination"),
                       xg::or_throw(xg::read_options(options)));
  });
  if (!result.ok()) {
    last_error = xg::printable(result.status().message());
    return static_cast<xnng_status>(result.status().code());
  }
  if (report != nullptr) *report = result->release();
  return XNNG_OK;
}

void xnng_lower_report_free(xnng_lower_report* report) { delete static_cast<xg::lowering::OwnedReport*>(report); }

const char* xnng_lower_last_error() { return xg::lowering::last_error.c_str(); }
