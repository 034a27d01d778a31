#include "runtime/model/late_sizes.h"

#include <algorithm>
#include <cstring>

#include "runtime/model/operands.h"
#include "schema/program/program_generated.h"
#include "schema/require.h"

namespace xg::runtime {
namespace {

// By symbol: the first step that may use it.
Result<std::vector<uint32_t>> find_bindings(const fb::Method& method) {
  std::vector<uint32_t> known_at(method.symbols()->size());
  const auto is_unbound = [&](uint32_t symbol) {
    return symbol < known_at.size() && known_at[symbol] == 0 &&
           method.symbols()->Get(symbol)->source() == fb::SymbolSource::Measured;
  };
  for (uint32_t step = 0; step < method.steps()->size(); ++step) {
    const fb::Measure* measure = method.steps()->Get(step)->work_as_Measure();
    if (measure == nullptr) continue;
    XG_TRY(invalid_unless(measure->symbols()->size() > 0, "step ", step, " measures nothing"));
    for (const uint32_t symbol : *measure->symbols()) {
      XG_TRY(invalid_unless(is_unbound(symbol), "step ", step, " cannot measure symbol ", symbol));
      known_at[symbol] = step + 1;
    }
  }
  for (uint32_t symbol = 0; symbol < known_at.size(); ++symbol)
    XG_TRY(invalid_unless(!is_unbound(symbol), "no step measures symbol ", symbol));
  return known_at;
}

}  // namespace

Result<LateSizes> LateSizes::find(const fb::Method& method) {
  XG_ASSIGN(const std::vector<uint32_t> symbols, find_bindings(method));
  LateSizes late;
  if (std::all_of(symbols.begin(), symbols.end(), [](uint32_t step) { return step == 0; })) return late;
  late.steps_.resize(method.steps()->size());
  std::vector<uint32_t>& known_at = late.known_at_;
  for (const fb::SizeExpression* size : *method.sizes()) {
    const uint32_t step = size->op() == fb::SizeOp::Constant ? 0
                          : size->op() == fb::SizeOp::Symbol ? symbols[size->a()]
                          : size->op() == fb::SizeOp::Scale  ? known_at[size->a()]
                                                             : std::max(known_at[size->a()], known_at[size->b()]);
    if (step > 0) late.steps_[step - 1].sizes.push_back(static_cast<uint32_t>(known_at.size()));
    known_at.push_back(step);
  }
  for (uint32_t guard = 0; guard < method.guards()->size(); ++guard) {
    const uint32_t step = known_at[method.guards()->Get(guard)->size()];
    if (step > 0) late.steps_[step - 1].guards.push_back(guard);
  }
  const auto is_late = [&](uint32_t size) { return late.is_late(size); };
  for (const fb::Port* input : *method.inputs()) {
    XG_TRY(invalid_unless(std::none_of(input->shape()->begin(), input->shape()->end(), is_late) &&
                              !is_late(method.buffers()->Get(input->buffer())->elements()),
                          "the size of an input is measured"));
  }
  for (uint32_t step = 0; step < method.steps()->size(); ++step) {
    if (const Status status = late.list_reads(method, step); !status.ok())
      return status.within(describe_step(method, step));
  }
  return late;
}

Status LateSizes::list_reads(const fb::Method& method, uint32_t index) {
  const fb::Step& step = *method.steps()->Get(index);
  std::vector<uint32_t>& read = steps_[index].read;
  const auto add = [&](uint32_t size) {
    if (size < known_at_.size() && is_late(size)) read.push_back(size);
  };
  for (const auto* operands : {step.inputs(), step.outputs()}) {
    for (const fb::Operand* operand : *operands) {
      for (const auto* sizes : {operand->shape(), operand->strides()}) std::for_each(sizes->begin(), sizes->end(), add);
      add(operand->offset());
      add(method.buffers()->Get(operand->buffer())->elements());
    }
  }
  if (const fb::Map* map = step.work_as_Map()) {
    // Copied, since the map's kernel has yet to check their alignment.
    for (uint32_t i = 0; i < map->code()->size(); ++i) {
      fb::MapInstruction instruction;
      std::memcpy(&instruction, map->code()->Data() + i * sizeof instruction, sizeof instruction);
      if (instruction.op() == fb::MapOp::Size) add(instruction.a());
    }
  }
  std::sort(read.begin(), read.end());
  read.erase(std::unique(read.begin(), read.end()), read.end());
  return invalid_unless(std::all_of(read.begin(), read.end(), [&](uint32_t size) { return known_at_[size] <= index; }),
                        "it uses a size before that is measured");
}

}  // namespace xg::runtime
