#include "tools/bench/decoder_calls.h"

#include <algorithm>

#include "base/error.h"

namespace xg::tools {
namespace {

// Few enough for any vocabulary.
constexpr int64_t kDistinctTokens = 10;

bool holds_indices(const runtime::PortInfo& input) { return input.dtype == DType::kI32 || input.dtype == DType::kI64; }

size_t find_tokens(std::span<const runtime::PortInfo> inputs) {
  const auto by_role = std::ranges::find(inputs, "token_ids", &runtime::PortInfo::role);
  if (by_role != inputs.end() && !by_role->axes.empty()) return by_role - inputs.begin();
  const bool fits = (inputs.size() == 1 || inputs.size() == 2) && std::ranges::all_of(inputs, holds_indices);
  const size_t tokens = fits && inputs.size() == 2 && inputs[0].name.find("pos") != std::string::npos ? 1 : 0;
  if (!fits || inputs[tokens].axes.empty() || inputs.back().name.find("mask") != std::string::npos) {
    fail(Code::kInvalidArgument, "timing prefill and decode needs a decoder whose inputs are token ids and positions");
  }
  return tokens;
}

// Consecutive numbers along the last axis, which has `length` of them unless its size is fixed.
formats::Array sequence(const runtime::PortInfo& input, int64_t first, int64_t length, int64_t modulus) {
  std::vector<int64_t> shape;
  for (const runtime::AxisInfo& axis : input.axes) shape.push_back(axis.min == axis.max ? axis.min : 1);
  if (!shape.empty() && input.axes.back().min != input.axes.back().max) shape.back() = length;
  formats::Array array = formats::make_array(input.dtype, shape);
  for (size_t i = 0; i < array.elements(); ++i) {
    formats::set_integer(array, i, (first + static_cast<int64_t>(i) % length) % modulus);
  }
  return array;
}

}  // namespace

std::vector<lowering::Inputs> decoder_calls(std::span<const runtime::PortInfo> inputs, int64_t start, int64_t count,
                                            int64_t batch) {
  const size_t tokens = find_tokens(inputs);
  const runtime::AxisInfo& axis = inputs[tokens].axes.back();
  std::vector<lowering::Inputs> calls;
  for (int64_t done = 0, length = 0; done < count; done += length) {
    length = std::min({count - done, batch, axis.max});
    if (length < 1 || (axis.min == axis.max && length != axis.min)) {
      fail(Code::kInvalidArgument, "input '", inputs[tokens].name, "' takes exactly ", axis.min,
           " tokens; export it with a dynamic length");
    }
    lowering::Inputs& call = calls.emplace_back();
    for (size_t index = 0; index < inputs.size(); ++index) {
      call.push_back(inputs[index].role == "logit_rows" ? sequence(inputs[index], length - 1, 1, INT64_MAX)
                                                        : sequence(inputs[index], start + done, length,
                                                                   index == tokens ? kDistinctTokens : INT64_MAX));
    }
  }
  return calls;
}

}  // namespace xg::tools
