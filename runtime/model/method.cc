#include "runtime/model/method.h"

#include "runtime/delegate/delegate.h"
#include "runtime/model/operands.h"
#include "runtime/model/size_table.h"
#include "schema/program/program_generated.h"
#include "schema/require.h"
#include "schema/xnn/shapes.h"

namespace xg::runtime {

Method::Method(const fb::Method& table, std::vector<PortInfo> ports) : table_(table), ports_(std::move(ports)) {}
Method::Method(Method&& other) noexcept = default;
Method::~Method() = default;

Result<Method> Method::load(const schema::Container& container, const fb::Method& table, ConstantStore& store,
                            bool xnnpack_only) {
  XG_ASSIGN(const Sizes example, example_sizes(table));
  std::vector<uint64_t> buffer_bytes;
  XG_TRY(measure_buffers(table, example, buffer_bytes));
  Method method(table, describe_ports(table, example));
  size_t delegated_values = 0;
  // Sessions check the operands again at their own sizes. To do so here too refuses most damaged files at once.
  const auto load_step = [&](const fb::Step& step, std::unique_ptr<Delegate>& delegate) -> Status {
    std::vector<TensorView> views(step.inputs()->size() + step.outputs()->size());
    XG_TRY(resolve_operands(table, step, example, views));
    if (step.work_type() != fb::Work::Delegate) return {};
    XG_ASSIGN(delegate, Delegate::load(container, table, step, store, xnnpack_only));
    // Steps may share a payload, so the file's size does not limit this.
    delegated_values += delegate->graph.values.size() + delegate->graph.constants.size();
    XG_TRY(unsupported_unless(delegated_values <= 4 * kMaxNodes, "the XNNGraphs have more than ", 4 * kMaxNodes,
                              " values"));
    std::vector<xnn::Shape> shapes = xnn::declared_shapes(delegate->graph);
    return delegate->infer_shapes(std::span(views).first(step.inputs()->size()),
                                  std::span(views).last(step.outputs()->size()), shapes);
  };
  for (uint32_t i = 0; i < table.steps()->size(); ++i) {
    const Status status = load_step(*table.steps()->Get(i), method.delegates_.emplace_back());
    if (!status.ok()) return status.within(describe_step(table, i));
  }
  return method;
}

Status Method::keep_constants(const schema::Container& container, ConstantStore& store) {
  contents_.assign(table_.buffers()->size(), {});
  for (uint32_t i = 0; i < contents_.size(); ++i) {
    const fb::Buffer& buffer = *table_.buffers()->Get(i);
    const bool has_contents = buffer.kind() == fb::BufferKind::Constant || buffer.kind() == fb::BufferKind::State;
    if (!has_contents || buffer.data() == nullptr) continue;
    XG_ASSIGN(contents_[i], store.keep(container.bytes_of(*buffer.data())));
  }
  for (const std::unique_ptr<Delegate>& delegate : delegates_) {
    if (delegate != nullptr) XG_TRY(delegate->keep_constants(store));
  }
  return {};
}

std::string_view Method::name() const { return table_.name()->string_view(); }

std::span<const PortInfo> Method::inputs() const { return std::span(ports_).first(table_.inputs()->size()); }

}  // namespace xg::runtime
