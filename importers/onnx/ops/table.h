#pragma once

// The tables that map ONNX's operators to converters. See docs/onnx.md.

#include <span>
#include <string>
#include <string_view>
#include <variant>

#include "importers/onnx/call.h"

namespace xg::importers::onnx {

inline constexpr int64_t kOldestOpset = 7;
inline constexpr int64_t kNewestOpset = 29;

// `names` are separated by spaces.
struct Row {
  // A converter returns tensors with the types of its inputs, where an unwanted one may be null; or finished data.
  constexpr Row(std::string_view names, Value (*converter)(Call&)) : names(names), converter(converter) {}
  constexpr Row(std::string_view names, Values (*converter)(Call&)) : names(names), converter(converter) {}
  constexpr Row(std::string_view names, Datum (*converter)(Call&)) : names(names), converter(converter) {}
  constexpr Row(std::string_view names, Data (*converter)(Call&)) : names(names), converter(converter) {}

  std::string_view names;
  std::variant<Value (*)(Call&), Values (*)(Call&), Datum (*)(Call&), Data (*)(Call&)> converter;
};

struct Family {
  std::string_view title;
  std::span<const Row> rows;
  std::string_view domain = {};
};

inline constexpr std::string_view kMicrosoft = "com.microsoft";

// One or two for each file of this folder.
Family activation_family();
Family attention_family();
Family control_family();
Family creation_family();
Family elementwise_family();
Family fused_attention_family();
Family fused_family();
Family image_family();
Family indexing_family();
Family learner_family();
Family movement_family();
Family norm_family();
Family product_family();
Family quantization_family();
Family quantized_contrib_family();
Family quantized_recurrent_family();
Family random_family();
Family recurrent_family();
Family reduction_family();
Family resize_family();
Family sequence_family();
Family signal_family();
Family slicing_family();
Family window_family();

const Row* row_for(std::string_view domain, std::string_view op);  // Or null.

// Runs a converter, and refuses what it left unread.
Data convert(const Row& row, std::string_view domain, Call& call);

// The part of docs/operators.md that lists them.
std::string operator_reference();

}  // namespace xg::importers::onnx
