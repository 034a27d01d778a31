#pragma once

// The quantizer's side that needs the runtime: calibration, and measuring the result.

#include <optional>
#include <string>

#include "formats/zip_archive.h"
#include "lowering/calibration/distance.h"
#include "passes/caches/narrow_caches.h"
#include "passes/quantizer/quantizer.h"

namespace xg::lowering {

// Throws if the options contradict each other.
void check_quantization_options(const LowerOptions& options);

// What the methods of a file must agree on.
struct Agreement {
  bool has_several_methods = false;
  passes::CacheFormats caches;

  static Agreement among(const std::vector<const graph::Graph*>& methods, const LowerOptions& options);
};

// For a sole method, as the options ask.
passes::QuantizerResult quantize_model(graph::Graph& graph, const LowerOptions& options);

struct QuantizationReport {
  std::string text;
  uint64_t float_bytes = 0;  // Of the weights.
  std::optional<Distance> distance;
};

// The same, and if they ask for anything a comparison with the float model: on the calibration calls, or else on text
// that a decoder writes, or else on the archive's sample inputs, or else on made-up ones.
QuantizationReport quantize_and_measure(graph::Graph& graph, const formats::SharedBytes& archive,
                                        const Agreement& agreement, const LowerOptions& options);

}  // namespace xg::lowering
