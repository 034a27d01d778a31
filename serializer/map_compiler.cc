#include "serializer/map_compiler.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <unordered_map>

#include "base/error.h"
#include "graph/queries.h"

namespace xg::serializer {
namespace {

using namespace graph;
using fb::MapOp;

// A function and its instruction have one name.
MapOp instruction_for(Fn fn) {
  for (const MapOp op : fb::EnumValuesMapOp()) {
    if (about(fn).name == fb::EnumNameMapOp(op)) return op;
  }
  fail(Code::kInternal, "the elementwise kernel has no ", about(fn).name);
}

class Compiler {
 public:
  explicit Compiler(SizeTable& sizes) : sizes_(sizes) {}

  void add(Value node) {
    results_[node] = std::visit([&](const auto& op) { return compile(op, node); }, node->op);
  }
  MapCode finish(Value node) {
    // The last instruction gives the output, even where a node needed none of its own.
    if (results_[node] + 1 != code_.map.code.size()) emit(MapOp::Cast, node->dtype, results_[node]);
    return std::move(code_);
  }

 private:
  using Index = uint32_t;

  Index emit(MapOp op, DType dtype, Index a = 0, Index b = 0, Index c = 0, int64_t bits = 0) {
    code_.map.code.emplace_back(op, static_cast<fb::DType>(dtype), a, b, c, bits);
    return static_cast<Index>(code_.map.code.size() - 1);
  }
  DType dtype_of(Index index) const { return static_cast<DType>(code_.map.code[index].dtype()); }
  Index apply(MapOp op, Index a, Index b = 0) { return emit(op, dtype_of(a), a, b); }
  Index cast(Index index, DType dtype) { return dtype_of(index) == dtype ? index : emit(MapOp::Cast, dtype, index); }
  Index number(double value, DType dtype = DType::kF32) {
    const int64_t bits = is_float(dtype) ? std::bit_cast<int64_t>(value) : static_cast<int64_t>(value);
    return emit(MapOp::Constant, dtype, 0, 0, 0, bits);
  }

  Index operand(Value value) {
    if (const auto found = results_.find(value); found != results_.end()) return found->second;
    const std::optional<double> uniform = is_half(value->dtype) ? std::nullopt : uniform_value(value);
    if (uniform && (is_float(value->dtype) || std::abs(*uniform) < 0x1p53)) {
      return results_[value] = number(*uniform, value->dtype);
    }
    code_.inputs.push_back(value);
    return results_[value] = emit(MapOp::Load, value->dtype, static_cast<Index>(code_.inputs.size() - 1));
  }

  Index real(Value value) {
    const std::optional<double> uniform = uniform_value(value);
    return uniform ? number(*uniform) : cast(operand(value), DType::kF32);
  }

  Index bounded(Index x, double min, double max) {
    if (min > -INFINITY) x = apply(MapOp::Maximum, x, number(min, dtype_of(x)));
    return max < INFINITY ? apply(MapOp::Minimum, x, number(max, dtype_of(x))) : x;
  }

  Index compile(const Elementwise& op, Value node) {
    const Index a = operand(node->input(0));
    const Index b = node->inputs.size() > 1 ? operand(node->input(1)) : 0;
    if (op.fn != Fn::kPrelu && op.fn != Fn::kElu) return emit(instruction_for(op.fn), node->dtype, a, b);
    const Index is_positive = emit(MapOp::Less, DType::kBool, number(0, node->dtype), a);
    const Index negative = apply(MapOp::Multiply, op.fn == Fn::kElu ? apply(MapOp::Expm1, a) : a, b);
    return emit(MapOp::Where, node->dtype, is_positive, a, negative);
  }
  Index compile(const Where& /*op*/, Value node) {
    const std::array operands = {operand(node->input(0)), operand(node->input(1)), operand(node->input(2))};
    return emit(MapOp::Where, node->dtype, operands[0], operands[1], operands[2]);
  }
  Index compile(const Cast& op, Value node) { return cast(operand(node->input(0)), op.dtype); }
  Index compile(const Clamp& op, Value node) { return bounded(operand(node->input(0)), op.min, op.max); }
  Index compile(const Iota& /*op*/, Value node) { return emit(MapOp::Iota, node->dtype); }
  Index compile(const SizeValue& op, Value node) { return emit(MapOp::Size, node->dtype, sizes_.index_of(op.size)); }

  Index compile(const Quantize& op, Value node) {
    const std::optional<double> scale = uniform_value(node->input(1));
    const Index one = number(scale ? 1 / static_cast<float>(*scale) : 1);
    const Index inverse = scale ? one : apply(MapOp::Divide, one, operand(node->input(1)));
    const Index zero_point = real(node->input(2));
    Index x = apply(MapOp::Multiply, operand(node->input(0)), inverse);
    x = op.rounds_last ? apply(MapOp::Round, apply(MapOp::Add, x, zero_point))
                       : apply(MapOp::Add, apply(MapOp::Round, x), zero_point);
    // Float32 cannot hold the ends of int32.
    if (size_of(op.range.dtype) == 4) x = cast(x, DType::kF64);
    return cast(bounded(x, static_cast<double>(op.range.min), static_cast<double>(op.range.max)), op.range.dtype);
  }
  Index compile(const Dequantize& /*op*/, Value node) {
    Index x = operand(node->input(0));
    if (uniform_value(node->input(2)) != 0) {
      const DType exact = size_of(dtype_of(x)) >= 4 ? DType::kF64 : DType::kF32;
      x = cast(x, exact);
      x = apply(MapOp::Subtract, x, cast(operand(node->input(2)), exact));
    }
    x = cast(x, DType::kF32);
    return apply(MapOp::Multiply, x, operand(node->input(1)));
  }
  template <typename Other>
  Index compile(const Other& /*op*/, Value node) {
    fail(Code::kInternal, node->op_name(), " is not elementwise");
  }

  SizeTable& sizes_;
  MapCode code_;
  std::unordered_map<Value, Index> results_;
};

}  // namespace

bool is_mappable(Value node) {
  if (!node->is<Quantize>() && !node->is<Dequantize>()) {
    return is_pointwise(node) || node->is<Iota>() || node->is<SizeValue>();
  }
  const Shape& blocks = node->input(1)->shape;
  return std::ranges::equal(blocks, std::span(node->shape).first(blocks.size()),
                            [](const Size& count, const Size& size) { return count == 1 || count == size; });
}

MapCode compile_map(const Values& nodes, SizeTable& sizes) {
  Compiler compiler(sizes);
  for (const Value node : nodes) compiler.add(node);
  return compiler.finish(nodes.back());
}

}  // namespace xg::serializer
