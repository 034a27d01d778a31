#pragma once

#include <xnngraph/lower.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/error.h"
#include "passes/passes.h"

namespace xg::lowering {

// The inputs of one call, in the model's order and dtypes.
using Call = std::vector<graph::Tensor>;

// Reads call `index`, for a model with these inputs. Calls are read one at a time, since there may be many. May throw
// Error.
struct CallSource {
  size_t count = 0;
  std::function<Call(size_t index, const std::vector<graph::Port>& inputs)> read;
  size_t calls_per_text = 0;  // Unless it is 0, the state is reset after each so many.

  bool restarts_at(size_t index) const { return index == 0 || (calls_per_text > 0 && index % calls_per_text == 0); }
};

enum class QuantizeScheme : uint8_t { kNone, kInt8, kDynamicInt8, k8da4w, kFloat16, kAuto };

using Progress = std::function<void(std::string_view stage, size_t done, size_t total)>;

struct LowerOptions {
  bool fully_delegated = false;  // Implied by a destination that ends in .pte.
  bool quantized_inputs = false;
  bool quantized_outputs = false;
  bool last_logits_only = false;  // Of an output [batch, tokens, vocabulary], computes only the last token's.
  bool custom_operators = false;  // An unknown operator becomes a step for the application to provide.

  QuantizeScheme quantize = QuantizeScheme::kNone;
  int64_t group_size = 32;
  bool round_only = false;  // 4-bit weights are rounded as they come, with no calibration.
  double most_mb = 0;       // What kAuto is to keep to. 0 for no limit.
  double most_kl = 0;
  double least_sqnr = 0;
  int64_t cache_bits = 0;         // Of attention's state: 16 or 8; 0 for as exported.
  std::vector<std::string> skip;  // Glob patterns for module paths that stay in float, with all inside them.
  CallSource calibration;         // Needed for kInt8. With any scheme, these also measure the error.

  Progress progress;
  passes::Watcher watch;
  std::vector<std::string> sizes;  // Of an ONNX model's inputs: NAME=N, NAME=LOW..HIGH or INPUT=A,B,...
};

// An option that the C API, the command and Python pass on as it is. Python uses the name, and the command its flag.
template <typename T>
struct OptionRow {
  std::string_view name;
  T LowerOptions::* own;
  T xnng_lower_options::* plain;  // Where 0 is the default.
  bool changes_graph;
  const char* help;
};

#define XG_OPTION(name, ...) {#name, &LowerOptions::name, &xnng_lower_options::name, __VA_ARGS__}
inline constexpr OptionRow<bool> kFlags[] = {
    XG_OPTION(fully_delegated, false, "Refuse, with every reason, unless all computing steps are XNNGraphs"),
    XG_OPTION(quantized_inputs, true, "Take int8 inputs directly"),
    XG_OPTION(quantized_outputs, true, "Return int8 outputs directly"),
    XG_OPTION(last_logits_only, true, "Of an output [batch, tokens, vocabulary], compute only the last token's"),
    XG_OPTION(round_only, true, "Round all weights to 4 bits as they come: quick, and further from the float model"),
    XG_OPTION(custom_operators, true, "Take operators that are unknown, for the application to provide"),
};
inline constexpr OptionRow<int64_t> kNumbers[] = {
    XG_OPTION(group_size, true, "Weights per scale for 8da4w: a multiple of 32 (default: 32)"),
    XG_OPTION(cache_bits, true, "Store a decoder's cache in 16 or 8 bits"),
};
inline constexpr OptionRow<double> kLimits[] = {
    XG_OPTION(most_mb, true, "With auto: the closest model within this many million bytes"),
    XG_OPTION(most_kl, true, "With auto: the smallest model within this KL divergence"),
    XG_OPTION(least_sqnr, true, "With auto: the smallest model with this SQNR, in dB"),
};
#undef XG_OPTION

void for_each_option(const auto& visit) {
  for (const auto& row : kFlags) visit(row);
  for (const auto& row : kNumbers) visit(row);
  for (const auto& row : kLimits) visit(row);
}

inline std::string flag_for(std::string_view name) {
  std::string flag = cat("--", name);
  std::ranges::replace(flag, '_', '-');
  return flag;
}

// As the command and the bindings spell them.
inline constexpr std::array<std::pair<std::string_view, QuantizeScheme>, 5> kSchemeNames = {{
    {"int8", QuantizeScheme::kInt8},
    {"dynamic-int8", QuantizeScheme::kDynamicInt8},
    {"8da4w", QuantizeScheme::k8da4w},
    {"float16", QuantizeScheme::kFloat16},
    {"auto", QuantizeScheme::kAuto},
}};

// An empty name means no quantization.
inline QuantizeScheme parse_scheme(std::string_view name) {
  std::string choices;
  for (const auto& [known, scheme] : kSchemeNames) {
    if (name == known) return scheme;
    choices += cat(choices.empty() ? "" : ", ", known);
  }
  if (!name.empty()) fail(Code::kInvalidArgument, "'", name, "' is no quantization scheme; choose from ", choices);
  return QuantizeScheme::kNone;
}

}  // namespace xg::lowering
