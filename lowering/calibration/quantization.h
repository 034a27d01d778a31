#pragma once

// The quantizer's side that needs the runtime: calibration, and measuring the result.

#include <optional>
#include <string>

#include "formats/zip_archive.h"
#include "lowering/lower.h"
#include "passes/quantizer/quantizer.h"

namespace xg::lowering {

// Throws if the options contradict each other.
void check_quantization_options(const LowerOptions& options);

// As options.quantize asks, which is not kNone.
passes::QuantizerResult quantize_model(graph::Graph& graph, const LowerOptions& options);

struct QuantizationReport {
  std::string text;
  uint64_t float_bytes = 0;  // Of the weights.
  std::optional<double> sqnr_db;
};

// quantize_model(), then a comparison with the float model on the calibration calls, or else on the archive's sample
// inputs.
QuantizationReport quantize_and_measure(graph::Graph& graph, const formats::SharedBytes& archive,
                                        const LowerOptions& options);

}  // namespace xg::lowering
