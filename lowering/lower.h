#pragma once

// The whole way from a .pt2 or .pte file to a .xnng or .pte file.

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/status.h"
#include "graph/graph.h"

namespace xg::tools {

// The inputs of one call, in the model's order and dtypes.
using Call = std::vector<graph::Tensor>;

// Reads call `index`, for a model with these inputs. Calls are read one at a time, since there may be many. May throw
// Error.
struct CallSource {
  size_t count = 0;
  std::function<Call(size_t index, const std::vector<graph::Port>& inputs)> read;
};

enum class QuantizeScheme : uint8_t { kNone, kInt8, kDynamicInt8, k8da4w };

struct LowerOptions {
  bool fully_delegated = false;  // Implied by a destination that ends in .pte.
  bool quantized_inputs = false;
  bool quantized_outputs = false;
  bool last_logits_only = false;  // Of an output [batch, tokens, vocabulary], computes only the last token's.

  QuantizeScheme quantize = QuantizeScheme::kNone;
  int64_t group_size = 32;
  std::vector<std::string> skip;  // Glob patterns for module paths that stay in float, with all inside them.
  CallSource calibration;         // Needed for kInt8. With any scheme, these also measure the SQNR.

  std::function<void(std::string_view stage, size_t done, size_t total)> progress;
};

struct LowerReport {
  std::string text;  // What was delegated, fused, quantized or relaxed, in lines for a person.
  uint64_t file_bytes = 0;
  size_t delegate_steps = 0;
  size_t kernel_steps = 0;
  std::optional<double> sqnr_db;  // Against the float model, if this call quantized it and had inputs.
};

// The destination appears whole or not at all.
Result<LowerReport> lower(const std::string& source, const std::string& destination, const LowerOptions& options = {});

}  // namespace xg::tools
