#include "runtime/delegate/xnn_runtime.h"

#include <cpuinfo.h>

#include <algorithm>

#include "base/half.h"
#include "runtime/delegate/define_node.h"
#include "schema/xnn/xnn_graph_generated.h"

namespace xg::runtime {
namespace {

using xnn::Family;
using xnn::kNoId;
using xnn::XNNDatatype;
using Dims = std::array<size_t, xnn::kMaxDims>;

Status check(xnn_status status, std::string_view action) {
  switch (status) {
    case xnn_status_success:
      return {};
    case xnn_status_out_of_memory:
      return failure(Code::kOutOfMemory, "XNNPACK ran out of memory");
    case xnn_status_unsupported_hardware:
      return failure(Code::kUnsupported, "XNNPACK cannot run it on this CPU");
    default:
      return failure(Code::kUnsupported, "XNNPACK refused to ", action, " it, with status ", static_cast<int>(status));
  }
}

Dims dims_of(const xnn::Shape& shape) {
  Dims dims{};
  std::copy(shape.sizes.begin(), shape.sizes.end(), dims.begin());
  return dims;
}

xnn_datatype translate(XNNDatatype datatype) {
  switch (datatype) {
    case XNNDatatype::fp32:
      return xnn_datatype_fp32;
    case XNNDatatype::fp16:
      return xnn_datatype_fp16;
    case XNNDatatype::bf16:
      return xnn_datatype_bf16;
    case XNNDatatype::int32:
      return xnn_datatype_int32;
    case XNNDatatype::qint8:
      return xnn_datatype_qint8;
    case XNNDatatype::quint8:
      return xnn_datatype_quint8;
    case XNNDatatype::qint32:
      return xnn_datatype_qint32;
    case XNNDatatype::qcint8:
      return xnn_datatype_qcint8;
    case XNNDatatype::qcint32:
      return xnn_datatype_qcint32;
    case XNNDatatype::qcint4:
      return xnn_datatype_qcint4;
    case XNNDatatype::qdint8:
      return xnn_datatype_qdint8;
    case XNNDatatype::qbint4:
      return xnn_datatype_qbint4;
    default:
      return xnn_datatype_invalid;
  }
}

// The operators that have been shown to keep nothing from earlier shapes.
bool reshapes_safely(const xnn::CheckedGraph& graph, const xnn::Node& node) {
  switch (node.family) {
    case Family::kConvolution:
      return node.kind != xnn::XNodeUnion::XNNConvTranspose2d && graph.input(node, 0).datatype != XNNDatatype::qdint8;
    case Family::kPool:
    case Family::kResize:
    case Family::kMean:
    case Family::kAttention:
    case Family::kConcatenate:
      return false;
    default:
      return true;
  }
}

// On some CPUs (the first Zen, Exynos M1) XNNPACK packs an operand in fours, and takes the rest of the last four to be
// zero without writing it. That holds only in a workspace that nothing else has used.
bool needs_unused_workspace(const xnn::CheckedGraph& graph, const xnn::Node& node, std::span<const xnn::Shape> shapes) {
  const auto is_ragged = [&](uint32_t slot, uint32_t axis) {
    return shapes[node.inputs[slot]].from_end(axis) % 4 != 0;
  };
  switch (node.family) {
    case Family::kFullyConnected:
      return !graph.has_constant_weights(node) && is_ragged(0, 0);
    case Family::kMatmul:
      return !graph.input(node, 1).is_constant() && is_ragged(0, 0);
    case Family::kAttention:
      return is_ragged(1, 0) || is_ragged(1, 1);
    default:
      return false;
  }
}

bool quantizes_floats(const xnn::CheckedGraph& graph, const xnn::Node& node) {
  const XNNDatatype result = graph.values[node.output].datatype;
  return node.family == Family::kConvert && graph.input(node, 0).datatype == XNNDatatype::fp32 &&
         (result == XNNDatatype::qint8 || result == XNNDatatype::quint8);
}

}  // namespace

// Defines a unit's values and nodes. Every use of a value is an argument of its own.
class SubgraphBuilder {
 public:
  SubgraphBuilder(const Delegate& delegate, std::span<const xnn::Shape> shapes, XnnRuntime& runtime)
      : delegate_(delegate), graph_(delegate.graph), shapes_(shapes), runtime_(runtime) {}

  Status build(std::span<const xnn::Node> nodes, const XnnContext& context) {
    uint32_t values = 0;
    for (const xnn::Node& node : nodes) values += node.input_count + 2;
    xnn_subgraph_t subgraph = nullptr;
    XG_TRY(check(xnn_create_subgraph(values, 0, &subgraph), "create"));
    subgraph_.reset(subgraph);
    next_internal_id_ = values;
    for (const xnn::Node& node : nodes) XG_TRY(add(node));

    xnn_runtime_t runtime = nullptr;
    WeightsProvider* weights = runtime_.weights_.get();
    XG_TRY(check(xnn_create_runtime_v4(subgraph, weights == nullptr ? nullptr : weights->get(), context.workspace,
                                       context.pool, kNoFusion, &runtime),
                 "create"));
    runtime_.runtime_.reset(runtime);
    if (weights != nullptr) weights->finish();
    return {};
  }

 private:
#ifdef XNN_FLAG_NO_OPERATOR_FUSION  // Later versions make it public.
  static constexpr uint32_t kNoFusion = XNN_FLAG_NO_OPERATOR_FUSION;
#else
  static constexpr uint32_t kNoFusion = 0x80000000;
#endif

  // Until the first reshape a runtime only needs a rank, and the smallest sizes reserve no memory.
  xnn::Shape shape_of(uint32_t index) const { return shapes_.empty() ? xnn::Shape{4, {1, 1, 1, 1}} : shapes_[index]; }

  Status add(xnn::Node node) {
    if (node.family == Family::kConcatenate) {
      const auto end = std::remove_if(node.inputs.begin(), node.inputs.begin() + node.input_count,
                                      [&](uint32_t index) { return shapes_[index].elements() == 0; });
      node.input_count = static_cast<uint32_t>(end - node.inputs.begin());
    }
    NodeIds ids;
    for (uint32_t slot = 0; slot < node.input_count; ++slot) {
      XG_ASSIGN(ids.inputs[slot], add_input(node, slot));
    }
    if (quantizes_floats(graph_, node)) {
      XG_ASSIGN(ids.inputs[0], add_clamp(node, ids.inputs[0]));
    }
    if (graph_.values[node.output].datatype == XNNDatatype::qdint8) {
      XG_ASSIGN(quantized_id_,
                define(graph_.values[node.output], shape_of(node.output), nullptr, --next_internal_id_, 0));
      ids.output = quantized_id_;
    } else {
      XG_ASSIGN(ids.output, add_argument(node.output, true));
      runtime_.arguments_.back().shape_is_known = node.family != Family::kReshape;
    }
    if (node.index_output != kNoId) {
      XG_ASSIGN(ids.index_output, add_argument(node.index_output, true));
      runtime_.arguments_.back().shape_is_known = false;
    }
    return check(define_node(subgraph_.get(), node, ids, shape_of(node.inputs[0]).rank), "define");
  }

  Result<uint32_t> add_clamp(const xnn::Node& convert, uint32_t input) {
    NodeIds ids;
    ids.inputs[0] = input;
    XG_ASSIGN(ids.output, define(graph_.input(convert, 0), shape_of(convert.output), nullptr, --next_internal_id_, 0));
    const xnn::Node clamp = {.kind = xnn::XNodeUnion::XNNClamp,
                             .family = Family::kUnary,
                             .max = xnn::kSaturatingSteps * graph_.values[convert.output].scale};
    XG_TRY(check(define_node(subgraph_.get(), clamp, ids, 0), "define"));
    return ids.output;
  }

  Result<uint32_t> add_input(const xnn::Node& node, uint32_t slot) {
    const uint32_t index = node.inputs[slot];
    const xnn::Value& value = graph_.values[index];
    if (value.datatype == XNNDatatype::qdint8) return quantized_id_;
    if (slot > 0 && has_packed_weights(graph_, node)) return add_weights(node, slot);
    if (slot == 1 && node.family == Family::kMatmul && value.is_constant()) {
      return define(value, value.shape, delegate_.kept[value.constant], --next_internal_id_, 0);
    }
    return add_argument(index, false);
  }

  Result<uint32_t> add_weights(const xnn::Node& node, uint32_t slot) {
    xnn::Value value = graph_.input(node, slot);
    if (slot == 2) {
      // XNNPACK only checks the scales of a bias, so the filter's do as well, and fewer pages are touched.
      value.shape = {1, {value.shape.elements()}};
      if (value.scales != kNoId) value.scales = graph_.input(node, 1).scales;
      value.channel_dim = 0;
    }
    const xnn::Constant& constant = graph_.constants[value.constant];
    const std::byte* data = nullptr;
    if (is_packed_by_each_runtime(node)) {
      data = delegate_.kept[value.constant];
    } else if (runtime_.weights_->packs()) {
      XG_ASSIGN(const Bytes bytes, make_readable(bytes_of(constant), constant.stored_as, temporaries_.emplace_back()));
      data = bytes.data();
    } else {
      // Some operators pack their weights again before they ask for the packed ones. They are given zeros, because the
      // file may have changed by now.
      XG_ASSIGN(temporaries_.emplace_back(), Pages::allocate(2 * constant.size, PageSize::kSmall));
      data = temporaries_.back().data();
    }
    return define(value, value.shape, data, --next_internal_id_, 0);
  }

  Result<const std::byte*> scales_of(const xnn::Value& value) {
    if (value.scales == kNoId) return static_cast<const std::byte*>(nullptr);
    if (value.group_size == 0) return delegate_.kept[value.scales];
    const xnn::Constant& scales = graph_.constants[value.scales];
    if (runtime_.weights_->packs()) {
      XG_ASSIGN(const Bytes bytes, make_readable(bytes_of(scales), DType::kF32, temporaries_.emplace_back()));
      return bytes.data();
    }
    // Those of groups are only checked, and are too many to keep for that.
    return reinterpret_cast<const std::byte*>(
        unit_scales_.emplace_back(scales.size / sizeof(uint16_t), float_to_bf16(1)).data());
  }

  Result<uint32_t> add_argument(uint32_t index, bool written) {
    const auto id = static_cast<uint32_t>(runtime_.arguments_.size());
    runtime_.arguments_.push_back({.value = index, .written = written});
    runtime_.externals_.push_back({id, nullptr});
    return define(graph_.values[index], shape_of(index), nullptr, id,
                  written ? XNN_VALUE_FLAG_EXTERNAL_OUTPUT : XNN_VALUE_FLAG_EXTERNAL_INPUT);
  }

  Result<uint32_t> define(const xnn::Value& value, const xnn::Shape& shape, const void* data, uint32_t id,
                          uint32_t flags) {
    xnn_subgraph_t subgraph = subgraph_.get();
    const xnn_datatype type = translate(value.datatype);
    const Dims dims = dims_of(shape);
    XG_ASSIGN(const void* scales, scales_of(value));
    xnn_status status{};
    if (value.datatype == XNNDatatype::qdint8) {
      status = xnn_define_dynamically_quantized_tensor_value(subgraph, type, shape.rank, value.nonbatch_dims,
                                                             dims.data(), id, flags, &id);
    } else if (value.datatype == XNNDatatype::qbint4) {
      status = xnn_define_blockwise_quantized_tensor_value(subgraph, type, value.zero_point,
                                                           static_cast<const uint16_t*>(scales), shape.rank, 0,
                                                           value.group_size, dims.data(), data, id, flags, &id);
    } else if (scales != nullptr) {
      status = xnn_define_channelwise_quantized_tensor_value_v2(subgraph, type, value.zero_point,
                                                                static_cast<const float*>(scales), shape.rank,
                                                                value.channel_dim, dims.data(), data, id, flags, &id);
    } else if (value.scale > 0) {
      status = xnn_define_quantized_tensor_value(subgraph, type, value.zero_point, value.scale, shape.rank, dims.data(),
                                                 data, id, flags, &id);
    } else {
      status = xnn_define_tensor_value(subgraph, type, shape.rank, dims.data(), data, id, flags, &id);
    }
    XG_TRY(check(status, "define a value of"));
    return id;
  }

  const Delegate& delegate_;
  const xnn::CheckedGraph& graph_;
  std::span<const xnn::Shape> shapes_;
  XnnRuntime& runtime_;
  std::unique_ptr<xnn_subgraph, XnnDeleter<xnn_delete_subgraph>> subgraph_;
  std::vector<Pages> temporaries_;
  std::vector<std::vector<uint16_t>> unit_scales_;
  uint32_t next_internal_id_ = 0;  // Counts down, while arguments count up.
  uint32_t quantized_id_ = kNoId;
};

Result<Workspace> make_workspace() {
  if (!cpuinfo_initialize()) {
    return failure(Code::kIo, "cannot learn which CPU this is; on Linux, /proc and /sys must be mounted and readable");
  }
  XG_TRY(check(xnn_initialize(nullptr), "start"));
  xnn_workspace_t workspace = nullptr;
  XG_TRY(check(xnn_create_workspace(&workspace), "start"));
  return Workspace(workspace);
}

Result<std::unique_ptr<XnnRuntime>> XnnRuntime::create(const Delegate& delegate, std::span<const xnn::Node> nodes,
                                                       std::span<const xnn::Shape> shapes,
                                                       std::unique_ptr<WeightsProvider> weights, XnnContext context) {
  auto runtime = std::make_unique<XnnRuntime>(delegate.graph, nodes.back());
  runtime->weights_ = std::move(weights);
  if (needs_unused_workspace(delegate.graph, nodes.back(), shapes)) {
    XG_ASSIGN(runtime->own_workspace_, make_workspace());
    context.workspace = runtime->own_workspace_.get();
  }
  if (const Status status = SubgraphBuilder(delegate, shapes, *runtime).build(nodes, context); !status.ok()) {
    return status.within(describe(nodes.back()));
  }
  return runtime;
}

bool XnnRuntime::has(std::span<const xnn::Shape> shapes) const {
  return shaped_ && std::all_of(arguments_.begin(), arguments_.end(),
                                [&](const Argument& argument) { return argument.shape == shapes[argument.value]; });
}

bool XnnRuntime::can_take(std::span<const xnn::Shape> shapes) const {
  return !shaped_ || has(shapes) || (reshapes_safely(graph_, node_) && !needs_unused_workspace(graph_, node_, shapes));
}

Status XnnRuntime::reshape(std::span<const xnn::Shape> shapes) {
  if (has(shapes)) return {};
  shaped_ = true;
  for (uint32_t id = 0; id < arguments_.size(); ++id) {
    Argument& argument = arguments_[id];
    argument.shape = shapes[argument.value];
    if (argument.written) continue;
    XG_TRY(check(xnn_reshape_external_value(runtime_.get(), id, argument.shape.rank, dims_of(argument.shape).data()),
                 "reshape"));
  }
  XG_TRY(check(xnn_reshape_runtime(runtime_.get()), "reshape"));
  for (uint32_t id = 0; id < arguments_.size(); ++id) {
    const Argument& argument = arguments_[id];
    if (!argument.written || !argument.shape_is_known) continue;
    size_t rank = 0;
    Dims dims{};
    XG_TRY(check(xnn_get_external_value_shape(runtime_.get(), id, &rank, dims.data()), "reshape"));
    if (rank != argument.shape.rank || dims != dims_of(argument.shape)) {
      return failure(Code::kInternal, "XNNPACK gives its result another shape than ", argument.shape.span());
    }
  }
  return {};
}

Status XnnRuntime::setup(std::span<std::byte* const> addresses) {
  for (xnn_external_value& external : externals_) external.data = addresses[arguments_[external.id].value];
  return check(xnn_setup_runtime_v2(runtime_.get(), externals_.size(), externals_.data()), "set up");
}

Status XnnRuntime::invoke() { return check(xnn_invoke_runtime(runtime_.get()), "run"); }

}  // namespace xg::runtime
