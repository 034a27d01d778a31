#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "base/limits.h"
#include "graph/compose/fourier.h"
#include "importers/pt2/datum.h"
#include "importers/pt2/half_rounding.h"
#include "importers/pt2/symbols.h"

namespace xg::importers::pt2 {

class Call;

// One argument of a call. An accessor refuses a value of another kind, and returns its fallback for None or no value.
class Arg {
 public:
  Arg(Call& call, std::string_view name, const Datum& datum) : call_(&call), name_(name), datum_(&datum) {}

  std::string_view name() const { return name_; }
  const Datum& datum() const { return *datum_; }
  bool given() const { return datum_->kind != Datum::Kind::kNone; }
  bool is_tensor() const { return datum_->kind == Datum::Kind::kTensor; }
  bool is_literal() const { return datum_->is_number() && datum_->computed == nullptr && datum_->size.is_static(); }
  std::vector<Arg> items()
      const;  // Of a list, or a complex value's parts. None has no items, and anything else is its own sole item.

  Alias alias() const;
  Value tensor() const;
  Value optional_tensor() const { return given() ? tensor() : nullptr; }
  Value tensor_of_any_rank() const;  // Gives rank 0 one axis, which results then lose again.
  Value floating() const;            // Integers become float32.
  Value floats() const;              // Integers are refused.
  Value optional_floats() const { return given() ? floats() : nullptr; }
  Value float32() const;        // For quantizing, which has no float64.
  Value as(DType dtype) const;  // A tensor or a number.
  Value as(DType dtype, double fallback) const;
  DType logical_dtype() const;

  Size size() const;
  Size size(const Size& fallback) const { return given() ? size() : fallback; }
  int64_t integer() const;
  int64_t integer(int64_t fallback) const { return given() ? integer() : fallback; }
  double real() const;
  double real(double fallback) const { return given() ? real() : fallback; }
  bool flag(bool fallback = false) const { return integer(fallback ? 1 : 0) != 0; }
  std::string_view text(std::string_view fallback = "") const;
  DType dtype() const { return dtype_from_code(integer()); }

  Shape sizes() const;
  std::vector<int64_t> integers() const;
  // One number for each of `count` axes. A single number serves them all.
  std::vector<int64_t> per_axis(int count, int64_t fallback) const;
  int axis(int rank) const;
  int axis(int rank, int fallback) const;
  Axes axes(int rank) const;  // Empty for rank 0.

 private:
  [[noreturn]] void refuse_as_not(std::string_view wanted) const;

  Call* call_;
  std::string_view name_;
  const Datum* datum_;
};

// What the nodes of one translation share.
struct Context {
  graph::Graph& graph;
  Symbols& symbols;
  AliasPool aliases;
  bool is_decomposed = false;  // The program was saved after run_decompositions().
  bool takes_custom_operators = false;
};

// One node of the export, while its converter builds the graph for it. Every argument must be read or ignored.
class Call : public Builder {
 public:
  Call(Context& context, const ExportedGraph& scope, const ExportedNode& node, std::vector<Datum> arguments);

  Call with_arguments(std::vector<Datum> arguments) const { return {context_, scope_, node_, std::move(arguments)}; }
  std::string_view target() const { return node_.origin.target; }
  bool involves_complex() const;
  Symbols& symbols() const { return context_.symbols; }
  bool takes_custom_operators() const { return context_.takes_custom_operators; }
  bool is_decomposed() const { return context_.is_decomposed; }

  Arg operator[](std::string_view name);
  Arg either(std::string_view name, std::string_view other_name);
  Arg at(size_t position);
  Arg self() { return at(0); }
  size_t argument_count() const { return arguments_.size(); }
  void ignore(std::initializer_list<std::string_view> names);
  void require_all_read() const;

  // What the export says of the results.
  size_t result_count() const { return node_.outputs.size(); }
  bool is_used(size_t result) const;
  const TensorMeta& result_meta(size_t result = 0) const;
  Shape result_shape(size_t result = 0) const { return context_.symbols.shape(result_meta(result)); }
  // Nothing if that size of the first result depends on data that has not been measured.
  std::optional<Size> known_result_size(int axis, size_t result = 0) const {
    return symbols().known_size(result_meta(result).sizes.at(axis));
  }
  bool gives_tensor(size_t result) const { return node_.outputs.at(result).kind == Argument::Kind::kTensor; }
  // The compute dtype of the first result. It follows from the `dtype` argument, so that counts as read.
  DType result_dtype();

  // Checks a result against the export's metadata, and gives it the simpler form of each size.
  Datum checked_result(size_t result, Value value);
  Datum checked_result(size_t result, Alias alias);
  Datum checked_result(size_t result, const Complex& value);

  Alias fresh(Value value) const { return context_.aliases.new_tensor(value, &result_meta()); }

  void restore_origin() const { graph().set_origin(node_.origin); }  // After other nodes were translated.

  // From now on, for the tensors that are read and for the results.
  void set_rounding(HalfRounding rounding) { rounding_ = rounding; }
  Value rounded(Value x, DType logical) const;  // If this call rounds that dtype.

  Value as_index(Value index) const;

 private:
  friend class Arg;

  Shape agreed_shape(size_t result, const Shape& shape) const;

  Context& context_;
  const ExportedGraph& scope_;
  const ExportedNode& node_;
  std::vector<Datum> arguments_;
  std::vector<bool> read_;
  HalfRounding rounding_ = HalfRounding::kNone;
  bool narrowed_ = false;  // A float64 argument was read as float32.
  bool lifted_ = false;    // An argument of rank 0 was given an axis.
};

// A Python number, from a value of rank 0.
Datum number_datum(const Builder& b, Value value);

// PyTorch's type promotion, over tensors and numbers. None is skipped.
DType promoted_logical_dtype(const std::vector<Arg>& operands);
inline DType promoted_dtype(const std::vector<Arg>& operands) {
  return compute_dtype(promoted_logical_dtype(operands));
}

// A possibly negative axis, counted from the front. As in PyTorch, rank 0 admits axes 0 and -1.
int wrap_axis(int64_t axis, int rank);

}  // namespace xg::importers::pt2
