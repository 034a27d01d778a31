#pragma once

// The whole way from .pt2 and .onnx files or a .pte file to a .xnng or .pte file.

#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "base/status.h"
#include "lowering/options.h"

namespace xg::lowering {

struct LowerReport {
  std::string text;  // What was delegated, fused, quantized or relaxed, in lines for a person.
  uint64_t file_bytes = 0;
  size_t delegate_steps = 0;
  size_t kernel_steps = 0;
  std::optional<double> sqnr_db;  // Against the float model, if this call quantized it and had inputs.
  std::optional<double> kl;       // The same, of a decoder.
};

// The destination appears whole or not at all.
Result<LowerReport> lower(const std::string& source, const std::string& destination, const LowerOptions& options = {});

struct MethodFile {
  std::string name;  // Empty for "forward", or for the names that an archive gives its several programs.
  std::string path;  // Of a .pt2 or an ONNX model.
};

// One file with a method for each export. Equal weights are stored once, and state of one name is one buffer.
Result<LowerReport> lower_methods(std::span<const MethodFile> methods, const std::string& destination,
                                  const LowerOptions& options = {});

}  // namespace xg::lowering
