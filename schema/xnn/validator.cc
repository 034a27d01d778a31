#include "schema/xnn/validator.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>

#include "base/checked.h"
#include "base/limits.h"
#include "schema/require.h"
#include "schema/xnn/node_rules.h"
#include "schema/xnn/xnn_graph_generated.h"

namespace xg::xnn {
namespace {

template <typename T>
Constant constant_of(const T* data, size_t count) {
  return {count * sizeof(T), reinterpret_cast<const std::byte*>(data)};
}

// Whether F32 or BF16 numbers, given as their bits, are all positive and normal.
template <typename Bits>
bool all_positive_and_normal(const std::byte* data, size_t count) {
  constexpr Bits kSmallest = Bits{0x80} << (8 * sizeof(Bits) - 16);
  constexpr Bits kRange = Bits{0x7F00} << (8 * sizeof(Bits) - 16);
  std::array<Bits, 64> block{};  // A fixed length, so that the compiler uses SIMD: a model has millions of scales.
  Bits bad = 0;
  for (size_t done = 0; done < count; done += block.size()) {
    if (count - done < block.size()) block.fill(kSmallest);
    std::memcpy(block.data(), data + done * sizeof(Bits), std::min(block.size(), count - done) * sizeof(Bits));
    for (const Bits bits : block) bad |= static_cast<Bits>(bits - kSmallest) >= kRange ? 1 : 0;
  }
  return bad == 0;
}

XNNQuantParams parameters_for(XNNDatatype datatype) {
  switch (datatype) {
    case qint8:
    case quint8:
    case qint32:
      return XNNQuantParams::PerTensorQuant;
    case qcint8:
    case qcint4:
    case qcint32:
      return XNNQuantParams::PerChannelQuant;
    case qbint4:
      return XNNQuantParams::PerChannelGroupQuant;
    case qdint8:
      return XNNQuantParams::PerTokenDynamicQuant;
    default:
      return XNNQuantParams::NONE;
  }
}

class Validator {
 public:
  Validator(const Payload& payload, const NamedConstants& named)
      : payload_(payload), source_(*payload.graph), named_(named) {}

  Result<CheckedGraph> run() {
    XG_TRY(invalid_unless(source_.xnodes() != nullptr && source_.xvalues() != nullptr,
                          "it lacks its nodes or its values"));
    XG_TRY(unsupported_unless(source_.xnodes()->size() <= kMaxNodes && source_.xvalues()->size() <= 4 * kMaxNodes &&
                                  source_.num_externs() <= kMaxExternals,
                              "it is past the limit of ", kMaxNodes, " nodes or ", kMaxExternals, " arguments"));
    graph_.source = &source_;
    graph_.externals.assign(source_.num_externs(), kNoId);
    graph_.values.reserve(source_.xvalues()->size());
    graph_.nodes.reserve(source_.xnodes()->size());
    XG_TRY(read_constants());
    for (uint32_t i = 0; i < source_.xvalues()->size(); ++i) {
      if (const Status status = read_value(*source_.xvalues()->Get(i)); !status.ok())
        return status.within(cat("value ", i));
    }
    std::sort(ids_.begin(), ids_.end());
    const auto twice = std::adjacent_find(ids_.begin(), ids_.end(), [](auto a, auto b) { return a.first == b.first; });
    if (twice != ids_.end()) return failure(Code::kInvalidModel, "two values have the id ", twice->first);
    XG_TRY(read_nodes());
    drop_dead_nodes();
    for (const Node& node : graph_.nodes) {
      if (const Status status = check_node(graph_, node); !status.ok()) return status.within(describe(node));
    }
    return std::move(graph_);
  }

 private:
  Status read_constants() {
    if (!payload_.framed) {
      for (uint32_t i = 0; i < length(source_.constant_buffer()); ++i) {
        const auto* storage = source_.constant_buffer()->Get(i)->storage();
        graph_.constants.push_back(storage == nullptr ? Constant() : constant_of(storage->data(), storage->size()));
      }
    } else {
      graph_.constants.resize(length(source_.constant_data()));
      for (uint32_t i = 1; i < graph_.constants.size(); ++i) {
        XG_ASSIGN(graph_.constants[i], find_constant(*source_.constant_data()->Get(i)));
      }
    }
    listed_constants_ = graph_.constants.size();
    return {};
  }

  Result<Constant> find_constant(const ConstantDataOffset& entry) const {
    if (entry.named_key() == nullptr) {
      XG_TRY(invalid_unless(fits(entry.offset(), entry.size(), payload_.constants.size()),
                            "a constant lies outside the payload"));
      return Constant{entry.size(), payload_.constants.data() + entry.offset()};
    }
    const std::string_view key(entry.named_key()->c_str(), entry.named_key()->size());
    if (const std::optional<Constant> found = named_ ? named_(key) : std::nullopt) return *found;
    return failure(Code::kInvalidModel, "the constant with the key \"", printable(key), "\" is missing");
  }

  Status read_value(const XValue& entry) {
    const XNNQuantizedTensorValue* quantized = entry.xvalue_union_as_XNNQuantizedTensorValue();
    const XNNTensorValue* tensor =
        quantized != nullptr ? quantized->tensor_value() : entry.xvalue_union_as_XNNTensorValue();
    XG_TRY(invalid_unless(tensor != nullptr && tensor->id_out() != kNoId, "it is empty"));
    Value value{.datatype = tensor->datatype(), .id = tensor->id_out(), .flags = tensor->flags()};
    XG_TRY(unsupported_unless(
        value.datatype > invalid && value.datatype <= bf16 && value.datatype != qpint8 && value.datatype != pfp32,
        "its datatype ", static_cast<int>(value.datatype), " is not supported"));
    XG_TRY(unsupported_unless(length(tensor->dims()) <= kMaxDims, "it has more than ", kMaxDims, " axes"));
    value.shape.rank = length(tensor->dims());
    for (uint32_t axis = 0; axis < value.shape.rank; ++axis) value.shape[axis] = tensor->dims()->Get(axis);
    if (tensor->constant_buffer_idx() != 0) XG_TRY(read_data(tensor->constant_buffer_idx(), value));
    XG_TRY(read_quantization(quantized, value));
    XG_TRY(read_external(tensor->external_id(), value));
    graph_.values.push_back(value);
    if (tensor->dq_datatype() != invalid) XG_TRY(quantize_input(tensor->dq_datatype()));
    ids_.emplace_back(value.id, static_cast<uint32_t>(graph_.values.size() - 1));
    return {};
  }

  Status read_data(uint32_t index, Value& value) const {
    XG_TRY(invalid_unless(index < listed_constants_, "its constant ", index, " does not exist"));
    XG_TRY(invalid_unless(value.datatype != qdint8, "a qdint8 value cannot be constant"));
    value.constant = index;
    const Constant& constant = graph_.constants[index];
    const bool narrow = constant.stored_as != DType::kF32;
    XG_TRY(invalid_unless(!narrow || (value.datatype == fp32 && is_half(constant.stored_as)),
                          "it is not fp32, but is stored as ", name_of(constant.stored_as)));
    Shape stored = value.shape;
    if ((value.datatype == qcint4 || value.datatype == qbint4) && stored.rank > 0) {
      stored[stored.rank - 1] = ceil_div<int64_t>(stored[stored.rank - 1], 2);
    }
    const int64_t elements = checked_product(stored.span()).value_or(INT64_MAX);
    XG_TRY(invalid_unless(elements <= kMaxTensorBytes, "its shape ", value.shape.span(), " is too large"));
    const size_t width = size_of(narrow ? constant.stored_as : storage_type(value.datatype));
    const uint64_t wanted = static_cast<uint64_t>(elements) * width;
    // The bytes may be padded: an old writer's are.
    return invalid_unless(constant.size >= wanted && constant.size - wanted < kPayloadAlignment, "its shape ",
                          value.shape.span(), " needs ", wanted, " bytes, but its constant has ", constant.size);
  }

  Status read_quantization(const XNNQuantizedTensorValue* quantized, Value& value) {
    const bool present = quantized != nullptr && quantized->quant_params() != nullptr;
    const XNNQuantParams kind = present ? quantized->quant_params_type() : XNNQuantParams::NONE;
    XG_TRY(invalid_unless(kind == parameters_for(value.datatype), "its quantization parameters do not suit ",
                          EnumNameXNNDatatype(value.datatype)));
    if (!present) return {};
    if (const auto* tensor = quantized->quant_params_as_PerTensorQuant()) return read_per_tensor(*tensor, value);
    if (const auto* channel = quantized->quant_params_as_PerChannelQuant()) return read_per_channel(*channel, value);
    if (const auto* group = quantized->quant_params_as_PerChannelGroupQuant()) return read_per_group(*group, value);
    if (const auto* token = quantized->quant_params_as_PerTokenDynamicQuant()) {
      value.nonbatch_dims = static_cast<uint32_t>(token->num_nonbatch_dims());
    }
    return {};
  }

  static Status read_per_tensor(const PerTensorQuant& parameters, Value& value) {
    value.scale = parameters.scale();
    value.zero_point = parameters.zero_point();
    XG_TRY(invalid_unless(value.scale > 0 && std::isnormal(value.scale), "its scale ", value.scale,
                          " is not a positive normal number"));
    const DTypeInfo& range = info(storage_type(value.datatype));
    const bool in_range = value.zero_point >= range.lowest && value.zero_point <= range.highest;
    return invalid_unless(value.datatype == qint32 ? value.zero_point == 0 : in_range, "its zero point ",
                          value.zero_point, " is out of range");
  }

  Status read_per_channel(const PerChannelQuant& parameters, Value& value) {
    value.channel_dim = static_cast<uint32_t>(parameters.channel_dim());
    XG_TRY(unsupported_unless(value.is_constant(), "it has scales per channel, but is not constant"));
    XG_TRY(invalid_unless(value.channel_dim < value.shape.rank, "it has no axis ", parameters.channel_dim()));
    const auto* listed = parameters.scale();
    const Constant held = listed == nullptr ? Constant() : constant_of(listed->data(), listed->size());
    return attach_scales(parameters.scale_buffer_idx(), held, DType::kF32, value.shape[value.channel_dim], value);
  }

  Status read_per_group(const PerChannelGroupQuant& parameters, Value& value) {
    const int64_t group = parameters.group_size();
    XG_TRY(unsupported_unless(value.is_constant() && value.shape.rank == 2 && parameters.channel_dim() == 0,
                              "it has scales per group, but is no constant matrix of one channel a row"));
    XG_TRY(unsupported_unless(group > 0 && group % 32 == 0 && value.shape[1] % group == 0, "its group size ", group,
                              " must be a multiple of 32 that divides ", value.shape[1]));
    value.group_size = static_cast<uint32_t>(group);
    const int64_t count = value.shape.elements() / group;
    Constant held;
    if (length(parameters.scale_bf16()) > 0) {
      held = constant_of(parameters.scale_bf16()->data(), parameters.scale_bf16()->size());
    } else if (parameters.scale_buffer_idx() == 0 && length(parameters.scale()) > 0) {
      narrowed_bytes_ += parameters.scale()->size();
      XG_TRY(invalid_unless(narrowed_bytes_ <= 16 * uint64_t{payload_.flatbuffer.size()},
                            "too many values share its scales"));
      std::vector<uint16_t>& narrowed = graph_.narrowed_scales.emplace_back();
      // The rounding is that of ExecuTorch's reader.
      for (const float scale : *parameters.scale()) {
        narrowed.push_back(static_cast<uint16_t>(std::bit_cast<uint32_t>(scale * 1.00389105F) >> 16));
      }
      held = constant_of(narrowed.data(), narrowed.size());
    }
    return attach_scales(parameters.scale_buffer_idx(), held, DType::kBF16, count, value);
  }

  // The scales are constant `index`, or `held` if that is 0.
  Status attach_scales(uint32_t index, const Constant& held, DType dtype, int64_t count, Value& value) {
    XG_TRY(invalid_unless(index == 0 || index < listed_constants_, "its scales, constant ", index, ", do not exist"));
    if (index == 0) graph_.constants.push_back(held);
    if (index == 0 && dtype == DType::kBF16) graph_.is_plain = false;
    value.scales = index != 0 ? index : static_cast<uint32_t>(graph_.constants.size() - 1);
    if (value.datatype == qcint4 || value.datatype == qbint4) value.zero_point = 8;
    const Constant& scales = graph_.constants[value.scales];
    XG_TRY(invalid_unless(scales.stored_as == DType::kF32, "its scales are stored wrongly"));
    XG_TRY(invalid_unless(scales.size == static_cast<uint64_t>(count) * size_of(dtype), "it needs ", count,
                          " scales, but has ", scales.size / size_of(dtype)));
    const auto check = dtype == DType::kF32 ? all_positive_and_normal<uint32_t> : all_positive_and_normal<uint16_t>;
    return invalid_unless(scales.data == nullptr || check(scales.data, static_cast<size_t>(count)),
                          "one of its scales is not a positive normal number");
  }

  Status read_external(uint32_t external_id, Value& value) {
    if (value.flags == 0) return {};
    XG_TRY(invalid_unless(value.flags == kExternalInput || value.flags == kExternalOutput, "its flags ", value.flags,
                          " make it neither an input nor an output"));
    XG_TRY(invalid_unless(!value.is_constant() && value.datatype != qdint8, "it cannot be an argument"));
    XG_TRY(invalid_unless(external_id < graph_.externals.size() && graph_.externals[external_id] == kNoId,
                          "its external id ", external_id, " is out of range or taken"));
    value.external_id = external_id;
    graph_.externals[external_id] = static_cast<uint32_t>(graph_.values.size());
    return {};
  }

  // An old file's way to quantize the input just read: its id then names the result.
  Status quantize_input(XNNDatatype datatype) {
    const auto input = static_cast<uint32_t>(graph_.values.size() - 1);
    const Value value = graph_.values[input];
    XG_TRY(invalid_unless(datatype == qint8 && value.is_input(), "only an input can be quantized, and only to qint8"));
    graph_.values.push_back({.datatype = qdint8, .shape = value.shape, .id = value.id, .nonbatch_dims = 1});
    graph_.is_plain = false;
    Node& node =
        graph_.nodes.emplace_back(Node{.kind = XNodeUnion::XNNConvert, .family = Family::kConvert, .input_count = 1});
    node.inputs[0] = input;
    node.output = input + 1;
    return {};
  }

  // Turns an id into an index. A node may read what is ready, and write what is not.
  Status resolve(uint32_t& id, bool writes, std::vector<bool>& ready) const {
    const auto found = std::lower_bound(ids_.begin(), ids_.end(), std::pair(id, 0U));
    XG_TRY(invalid_unless(found != ids_.end() && found->first == id, "no value has the id ", id));
    XG_TRY(invalid_unless(ready[found->second] != writes, "the value with id ", id,
                          writes ? " is already computed, constant or an input" : " is read before it is computed"));
    id = found->second;
    ready[id] = true;
    return {};
  }

  Status resolve(Node& node, std::vector<bool>& ready) const {
    for (uint32_t i = 0; i < node.input_count; ++i) XG_TRY(resolve(node.inputs[i], false, ready));
    if (node.kind == XNodeUnion::XNNArgMaxPooling2d) XG_TRY(resolve(node.index_output, true, ready));
    return resolve(node.output, true, ready);
  }

  Status read_nodes() {
    std::vector<bool> ready;
    for (const Value& value : graph_.values) ready.push_back(value.is_constant() || value.is_input());
    for (const Node& node : graph_.nodes) ready[node.output] = true;
    for (uint32_t position = 0; position < source_.xnodes()->size(); ++position) {
      XG_ASSIGN(Node node, decode_node(*source_.xnodes()->Get(position), position));
      if (const Status status = resolve(node, ready); !status.ok()) return status.within(describe(node));
      if (node.index_output != kNoId) graph_.values[node.index_output].holds_indices = true;
      graph_.nodes.push_back(node);
    }
    for (const uint32_t index : graph_.externals) {
      if (index == kNoId) continue;
      XG_TRY(invalid_unless(ready[index], "nothing computes its argument ", graph_.values[index].external_id));
    }
    return {};
  }

  void drop_dead_nodes() {
    std::vector<bool> needed;
    for (const Value& value : graph_.values) needed.push_back(value.is_output());
    const auto is_dead = [&](const Node& node) {
      return !needed[node.output] && (node.index_output == kNoId || !needed[node.index_output]);
    };
    for (auto node = graph_.nodes.rbegin(); node != graph_.nodes.rend(); ++node) {
      if (is_dead(*node)) continue;
      for (const uint32_t input : node->used_inputs()) needed[input] = true;
    }
    graph_.dead_nodes = std::erase_if(graph_.nodes, is_dead);
    if (graph_.dead_nodes > 0) graph_.is_plain = false;
  }

  const Payload& payload_;
  const XNNGraph& source_;
  const NamedConstants& named_;
  CheckedGraph graph_;
  size_t listed_constants_ = 0;
  uint64_t narrowed_bytes_ = 0;
  std::vector<std::pair<uint32_t, uint32_t>> ids_;  // Each id_out with its index.
};

}  // namespace

Result<CheckedGraph> validate(const Payload& payload, const NamedConstants& named) {
  Result<CheckedGraph> graph = Validator(payload, named).run();
  if (!graph.ok()) return graph.status().within("XNNGraph");
  return graph;
}

}  // namespace xg::xnn
