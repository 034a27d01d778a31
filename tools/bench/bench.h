#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "lowering/calibration/call.h"
#include "runtime/api/named_options.h"
#include "runtime/session/session.h"
#include "tools/inspect/summary.h"
#include "tools/model_file.h"

namespace xg::tools {

struct BenchOptions {
  std::string method;  // Empty for the first.
  runtime::NamedOptions model;
  runtime::SessionOptions session;
  double seconds = 3;
  bool profile = false;
  // With either above 0, the model is timed as a decoder: a prompt of `prefill` tokens, then `decode` single tokens.
  int64_t prefill = 0;
  int64_t decode = 0;
};

// The steps of the fastest of several runs.
struct Profile {
  std::string phase;  // "run", or "prefill" and "decode".
  std::vector<runtime::StepProfile> steps;
  std::vector<double> least_seconds;  // By step: what this machine's arithmetic, or its memory, would allow.

  double seconds() const;
};

struct BenchResult {
  runtime::Model::Handle model;  // The profiles name its fast paths.
  size_t threads = 0;
  std::string simd_target;
  double load_ms = 0;
  double first_ms = 0;
  double min_ms = 0;  // For a decoder, this and the next two are of its decode steps.
  double median_ms = 0;
  size_t runs = 0;
  double rss_mb = 0;
  std::optional<double> prefill_tok_s;
  std::optional<double> decode_tok_s;
  std::array<double, 3> limits{};  // With profiles, a second: float operations, those on bytes, and bytes from memory.
  std::vector<Profile> profiles;
  std::vector<StepSummary> steps;  // Only with profiles.
};

// Opens the model and times it on `arrays`, or without them on made-up inputs.
BenchResult bench(const ModelFile& file, std::optional<std::vector<formats::Array>> arrays, const BenchOptions& options,
                  const lowering::Notify& notify);

std::string bench_text(const BenchResult& result);

}  // namespace xg::tools
