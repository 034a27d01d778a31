#include "runtime/kernels/map_program.h"

#include <bit>
#include <cstring>

#include "runtime/kernels/kernels.h"
#include "runtime/kernels/support/operands.h"
#include "schema/program/map_ops.h"

namespace xg::runtime {
namespace {

using fb::MapOp;
using Kind = MapOperation::Kind;

constexpr size_t kMostInstructions = 4096;

class Translator {
 public:
  explicit Translator(const StepContext& context) : context_(context) {}

  // False if the instruction makes no sense.
  bool add(const fb::MapInstruction& instruction) {
    if (instruction.dtype() > fb::DType::MAX || instruction.op() > MapOp::MAX) return false;
    const std::array indices{instruction.a(), instruction.b(), instruction.c()};
    std::array<Value, 3> operands;
    for (size_t i = 0; i < schema::about(instruction.op()).operands; ++i) {
      if (indices[i] >= values_.size()) return false;
      operands[i] = values_[indices[i]];
    }
    const auto dtype = static_cast<DType>(instruction.dtype());
    const uint32_t operation = schema::about(instruction.op()).operands == 0
                                   ? leaf(instruction, dtype)
                                   : compute(instruction.op(), dtype, operands);
    values_.push_back({operation, dtype});
    return operation != MapOperation::kNone;
  }

  DType result_dtype() const { return values_.back().dtype; }

  std::vector<MapOperation> finish() const {
    uint32_t last = values_.back().operation;
    if (last == last_rounding_.operation && result_dtype() == last_rounding_.dtype) last = before_last_rounding_;
    std::vector<uint32_t> renumbered(last + 1, MapOperation::kNone);
    renumbered[last] = 0;
    for (uint32_t index = last; index > 0; --index) {
      for (const uint32_t operand : operations_[index].operands) {
        if (renumbered[index] != MapOperation::kNone && operand != MapOperation::kNone) renumbered[operand] = 0;
      }
    }
    std::vector<MapOperation> needed;
    for (uint32_t index = 0; index <= last; ++index) {
      if (renumbered[index] == MapOperation::kNone) continue;
      renumbered[index] = static_cast<uint32_t>(needed.size());
      for (uint32_t& operand : needed.emplace_back(operations_[index]).operands) {
        if (operand != MapOperation::kNone) operand = renumbered[operand];
      }
    }
    return needed;
  }

 private:
  struct Value {
    uint32_t operation = MapOperation::kNone;
    DType dtype = DType::kF32;
  };

  uint32_t emit(const MapOperation& operation) {
    operations_.push_back(operation);
    return static_cast<uint32_t>(operations_.size() - 1);
  }

  uint32_t call(MapLoop loop, uint32_t a, uint32_t b = MapOperation::kNone, uint32_t c = MapOperation::kNone) {
    return loop == nullptr ? MapOperation::kNone : emit({.loop = loop, .operands = {a, b, c}});
  }

  uint32_t convert(uint32_t operation, DType from, DType to) {
    return from == to ? operation : call(convert_loop(from, to), operation);
  }

  template <typename Number>
  uint32_t fill(Number number, DType lane) {
    MapOperation operation{.kind = Kind::kFill, .width = static_cast<uint8_t>(size_of(lane))};
    with_lane(lane, [&]<typename T>(T) {
      const auto value = static_cast<T>(number);
      std::memcpy(operation.value.data(), &value, sizeof value);
    });
    return emit(operation);
  }

  // Rounds or wraps a value of a dtype's lane type to one that the dtype can hold. Storing it does the same, so the
  // last instruction is spared this.
  uint32_t round_to(uint32_t operation, DType dtype) {
    const DType lane = lane_type(dtype);
    if (lane == dtype || operation == MapOperation::kNone) return operation;
    before_last_rounding_ = operation;
    last_rounding_ = {convert(convert(operation, lane, dtype), dtype, lane), dtype};
    return last_rounding_.operation;
  }

  uint32_t integer(int64_t number, DType dtype) {
    if (dtype == DType::kBool) return fill(number != 0, DType::kI32);
    const uint32_t filled = fill(number, lane_type(dtype));
    return number >= info(dtype).lowest && number <= info(dtype).highest ? filled : round_to(filled, dtype);
  }

  uint32_t cast(Value value, DType to) {
    const DType lane = lane_type(value.dtype);
    if (value.dtype == to) return value.operation;
    if (to == DType::kBool) return call(map_loop(MapOp::NotEqual, lane), value.operation, fill(0, lane));
    return round_to(convert(value.operation, lane, lane_type(to)), to);
  }

  uint32_t leaf(const fb::MapInstruction& instruction, DType dtype) {
    const uint32_t index = instruction.a();
    switch (instruction.op()) {
      case MapOp::Load:
        if (index >= context_.inputs.size() || context_.inputs[index].dtype != dtype) return MapOperation::kNone;
        return emit({.kind = Kind::kLoad, .source = index});
      case MapOp::Size:
        return index < context_.sizes.size() ? integer(context_.sizes[index], dtype) : MapOperation::kNone;
      case MapOp::Iota:
        if (index >= context_.outputs[0].shape().size()) return MapOperation::kNone;
        return cast({emit({.kind = Kind::kIota, .source = index}), DType::kI64}, dtype);
      default:
        if (!is_float(dtype)) return integer(instruction.bits(), dtype);
        return round_to(fill(std::bit_cast<double>(instruction.bits()), lane_type(dtype)), dtype);
    }
  }

  uint32_t compute(MapOp op, DType dtype, const std::array<Value, 3>& operands) {
    const auto& [a, b, c] = operands;
    if (op == MapOp::Cast) return cast(a, dtype);
    if (op == MapOp::Where) {
      if (a.dtype != DType::kBool || b.dtype != dtype || c.dtype != dtype) return MapOperation::kNone;
      return call(map_loop(op, lane_type(dtype)), a.operation, b.operation, c.operation);
    }
    if (is_half(a.dtype) || (schema::about(op).operands == 2 && b.dtype != a.dtype) ||
        dtype != (schema::about(op).gives_bool ? DType::kBool : a.dtype)) {
      return MapOperation::kNone;
    }
    const DType lane = lane_type(a.dtype);
    if (op == MapOp::Not && (dtype == DType::kBool || is_float(dtype))) {
      const uint32_t is_zero = call(map_loop(MapOp::Equal, lane), a.operation, fill(0, lane));
      return convert(is_zero, DType::kI32, lane);
    }
    const uint32_t result = call(map_loop(op, lane), a.operation, b.operation);
    const bool stays_in_range = schema::about(op).gives_bool || op == MapOp::Minimum || op == MapOp::Maximum ||
                                op == MapOp::And || op == MapOp::Or || op == MapOp::Xor || op == MapOp::ShiftRight;
    return stays_in_range ? result : round_to(result, dtype);
  }

  const StepContext& context_;
  std::vector<MapOperation> operations_;
  std::vector<Value> values_;  // By instruction.
  Value last_rounding_;
  uint32_t before_last_rounding_ = MapOperation::kNone;
};

}  // namespace

Result<std::vector<MapOperation>> translate_map(const fb::Map& map, const StepContext& context) {
  const auto& code = *map.code();
  XG_TRY(expect(context, code.size() >= 1 && code.size() <= kMostInstructions, "a map has 1 to 4096 instructions"));
  Translator translator(context);
  for (uint32_t index = 0; index < code.size(); ++index) {
    // The verifier does not check that a vector's structs are aligned.
    fb::MapInstruction instruction;
    std::memcpy(&instruction, code.Data() + index * sizeof instruction, sizeof instruction);
    if (!translator.add(instruction)) {
      return failure(Code::kInvalidModel, "instruction ", index, " of the map (", fb::EnumNameMapOp(instruction.op()),
                     " giving ", fb::EnumNameDType(instruction.dtype()), ") has the wrong operands or dtype");
    }
  }
  XG_TRY(expect(context, translator.result_dtype() == context.outputs[0].dtype,
                "a map's output has the dtype of its last instruction"));
  return translator.finish();
}

}  // namespace xg::runtime
