#include "runtime/model/method.h"

#include <algorithm>

#include "runtime/delegate/delegate.h"
#include "runtime/model/operands.h"
#include "runtime/model/size_table.h"
#include "schema/program/program_generated.h"
#include "schema/require.h"
#include "schema/xnn/shapes.h"

namespace xg::runtime {

Method::Method(const fb::Method& table, std::vector<PortInfo> ports, LateSizes late)
    : table_(table), ports_(std::move(ports)), late_(std::move(late)) {}
Method::Method(Method&& other) noexcept = default;
Method::~Method() = default;

Result<Method> Method::load(const schema::Container& container, const fb::Method& table, ConstantStore& store,
                            bool xnnpack_only, bool is_body) {
  XG_ASSIGN(LateSizes late, LateSizes::find(table));
  const Sizes example = example_sizes(table);
  Method method(table, describe_ports(table, example), std::move(late));
  std::vector<uint64_t> buffer_bytes;
  if (!is_body) XG_TRY(check_example_sizes(table, method.late_));
  if (!is_body) XG_TRY(measure_buffers(table, method.late_, example, buffer_bytes));
  size_t delegated_values = 0;
  // Sessions check the operands again at their own sizes. To do so here too refuses most damaged files at once.
  const auto load_step = [&](const fb::Step& step, std::unique_ptr<Delegate>& delegate, bool has_example) -> Status {
    std::vector<TensorView> views(step.inputs()->size() + step.outputs()->size());
    if (has_example) XG_TRY(resolve_operands(table, step, example, views));
    if (step.work_type() != fb::Work::Delegate) return {};
    XG_ASSIGN(delegate, Delegate::load(container, table, step, store, xnnpack_only));
    // Steps may share a payload, so the file's size does not limit this.
    delegated_values += delegate->graph.values.size() + delegate->graph.constants.size();
    XG_TRY(unsupported_unless(delegated_values <= 4 * kMaxNodes, "the XNNGraphs have more than ", 4 * kMaxNodes,
                              " values"));
    if (!has_example) return {};
    std::vector<xnn::Shape> shapes = xnn::declared_shapes(delegate->graph);
    return delegate->infer_shapes(std::span(views).first(step.inputs()->size()),
                                  std::span(views).last(step.outputs()->size()), shapes);
  };
  for (uint32_t i = 0; i < table.steps()->size(); ++i) {
    const Status status =
        load_step(*table.steps()->Get(i), method.delegates_.emplace_back(), !is_body && !method.late_.is_late_step(i));
    if (!status.ok()) return status.within(describe_step(table, i));
  }
  if (!is_body) method.find_carried_inputs();
  return method;
}

void Method::find_carried_inputs() {
  constexpr uint32_t kNone = UINT32_MAX;
  std::vector<uint32_t> first_step(table_.buffers()->size(), kNone);
  std::vector<uint32_t> uses(first_step.size());
  for (uint32_t step = table_.steps()->size(); step-- > 0;) {
    for (const auto* operands : {table_.steps()->Get(step)->inputs(), table_.steps()->Get(step)->outputs()}) {
      for (const fb::Operand* operand : *operands) {
        first_step[operand->buffer()] = step;
        ++uses[operand->buffer()];
      }
    }
  }
  const auto same = [](const auto* a, const auto* b) { return std::equal(a->begin(), a->end(), b->begin(), b->end()); };
  std::vector<const fb::Port*> output_in(first_step.size());
  for (const fb::Port* output : *table_.outputs()) output_in[output->buffer()] = output;
  for (uint32_t index = 0; index < table_.inputs()->size(); ++index) {
    const fb::Port& input = *table_.inputs()->Get(index);
    if (uses[input.buffer()] != 1) continue;
    const uint32_t position = first_step[input.buffer()];
    const fb::Step& step = *table_.steps()->Get(position);
    if (step.work_type() != fb::Work::Copy || step.inputs()->size() != 1 || step.outputs()->size() != 1) continue;
    const fb::Operand& from = *step.inputs()->Get(0);
    const fb::Operand& to = *step.outputs()->Get(0);
    const fb::Port* output = output_in[to.buffer()];
    if (output != nullptr && output->name()->string_view() == input.name()->string_view() &&
        first_step[to.buffer()] == position && !late_.is_late_step(position) && same(input.shape(), output->shape()) &&
        same(from.shape(), input.shape()) && same(from.strides(), to.strides()) && from.offset() == to.offset()) {
      carried_inputs_.push_back({index, to.buffer(), position});
    }
  }
}

const CarriedInput* Method::carried_in(uint32_t buffer) const {
  if (table_.buffers()->Get(buffer)->kind() != fb::BufferKind::Output) return nullptr;
  const auto found = std::find_if(carried_inputs_.begin(), carried_inputs_.end(),
                                  [&](const CarriedInput& carried) { return carried.output_buffer == buffer; });
  return found == carried_inputs_.end() ? nullptr : &*found;
}

Status Method::keep_constants(const schema::Container& container, ConstantStore& store) {
  contents_.assign(table_.buffers()->size(), {});
  paged_.assign(contents_.size(), nullptr);
  std::vector<bool> is_read_whole(contents_.size());
  for (const fb::Step* step : *table_.steps()) {
    for (uint32_t i = step->work_type() == fb::Work::Gather ? 1 : 0; i < step->inputs()->size(); ++i) {
      is_read_whole[step->inputs()->Get(i)->buffer()] = true;
    }
  }
  for (uint32_t i = 0; i < contents_.size(); ++i) {
    const fb::Buffer& buffer = *table_.buffers()->Get(i);
    const bool has_contents = buffer.kind() == fb::BufferKind::Constant || buffer.kind() == fb::BufferKind::State;
    if (!has_contents || buffer.data() == nullptr) continue;
    const Bytes bytes = container.bytes_of(*buffer.data());
    if (buffer.kind() == fb::BufferKind::Constant && !is_read_whole[i]) {
      XG_ASSIGN(paged_[i], store.page(bytes));
    }
    XG_ASSIGN(contents_[i], paged_[i] != nullptr ? paged_[i]->bytes()
                                                 : store.keep(bytes, size_of(static_cast<DType>(buffer.dtype()))));
  }
  for (const std::unique_ptr<Delegate>& delegate : delegates_) {
    if (delegate != nullptr) XG_TRY(delegate->keep_constants(store));
  }
  return {};
}

bool Method::is_late_buffer(uint32_t buffer) const { return late_.is_late(table_.buffers()->Get(buffer)->elements()); }

std::string_view Method::name() const { return table_.name()->string_view(); }

std::span<const PortInfo> Method::inputs() const { return std::span(ports_).first(table_.inputs()->size()); }

}  // namespace xg::runtime
