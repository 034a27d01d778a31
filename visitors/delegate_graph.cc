#include "visitors/delegate_graph.h"

#include <algorithm>

#include "base/error.h"
#include "graph/queries.h"
#include "schema/xnn/payload.h"

namespace xg::visitors {
namespace {

using flatbuffers::FlatBufferBuilder;
using flatbuffers::Offset;

template <typename Table>
void set_ids(Table& table, const XnnNode& node) {
  const auto input = [&](size_t index) { return index < node.inputs.size() ? node.inputs[index] : xnn::kNoId; };
  table.output_id = node.output;
  if constexpr (requires { table.input_id; }) table.input_id = input(0);
  if constexpr (requires { table.input1_id; }) table.input1_id = input(0);
  if constexpr (requires { table.input2_id; }) table.input2_id = input(1);
  if constexpr (requires { table.filter_id; }) {
    table.filter_id = input(1);
    table.bias_id = input(2);
  }
  if constexpr (requires { table.input5_id; }) {
    table.input3_id = input(2);
    table.input4_id = input(3);
    table.input5_id = input(4);
  }
}

[[noreturn]] void refuse_two_meanings(graph::Value source) {
  refuse("the integers of ", source != nullptr ? source->origin->text() : "a constant",
         " are read with two different scales or zero points, which one XNNGraph cannot express");
}

// Gives `to` the parameters of `from`, if that has any. Returns whether anything changed.
bool pass_parameters(const XnnValue& from, XnnValue& to) {
  if (from.scale == 0 || (from.scale == to.scale && from.zero_point == to.zero_point)) return false;
  if (to.scale != 0) refuse_two_meanings(to.source);
  to.scale = from.scale;
  to.zero_point = from.zero_point;
  return true;
}

}  // namespace

xnn::ConstantDataOffsetT keyed_by_index(size_t index, graph::Value data) {
  xnn::ConstantDataOffsetT entry;
  entry.offset = xnn::kNamedOffset;
  entry.size = graph::example_bytes(data);
  entry.named_key = cat(index);
  return entry;
}

Id DelegateGraph::merge(const XnnValue& value) {
  if (const auto found = by_source_.find(value.source); found != by_source_.end()) {
    pass_parameters(value, values_[found->second]);
    return found->second;
  }
  const auto id = static_cast<Id>(values_.size());
  if (value.source != nullptr) by_source_[value.source] = id;
  for (const graph::Value data : {value.data, value.scales}) {
    if (data != nullptr && constant_indices_.emplace(data, constants_.size()).second) constants_.push_back(data);
  }
  values_.push_back(value);
  is_computed_.push_back(false);
  return id;
}

Id DelegateGraph::add(const Piece& piece) {
  std::vector<Id> ids;
  for (const XnnValue& value : piece.values) ids.push_back(merge(value));
  for (XnnNode node : piece.nodes) {
    node.output = ids[node.output];
    if (is_computed_[node.output]) continue;  // Products that share a Convert.
    is_computed_[node.output] = true;
    for (Id& input : node.inputs) input = ids[input];
    nodes_.push_back(std::move(node));
  }
  return ids[piece.nodes.back().output];
}

DType DelegateGraph::stored_as(graph::Value data) const {
  const auto reader = std::ranges::find(values_, data, &XnnValue::data);
  return reader != values_.end() && reader->datatype == xnn::XNNDatatype::fp32 ? data->dtype : DType::kF32;
}

void DelegateGraph::share_parameters() {
  const auto share = [&](const XnnNode& node) {
    bool changed = false;
    for (const Id input : node.only_moves ? node.inputs : std::vector<Id>()) {
      changed = pass_parameters(values_[input], values_[node.output]) || changed;
      changed = pass_parameters(values_[node.output], values_[input]) || changed;
    }
    return changed;
  };
  while (std::ranges::count_if(nodes_, share) + std::count_if(nodes_.rbegin(), nodes_.rend(), share) > 0) {
  }
  for (XnnValue& value : values_) {
    if (value.is_static_int8() && value.scale == 0) value.scale = 1;
  }
}

void DelegateGraph::set_arguments(const graph::Values& inputs, const std::vector<Id>& outputs) {
  for (const graph::Value input : inputs) {
    if (const auto found = by_source_.find(input); found != by_source_.end())
      arguments_[found->second] = argument_count_;
    ++argument_count_;
  }
  input_count_ = argument_count_;
  for (const Id output : outputs) arguments_[output] = argument_count_++;
  share_parameters();
}

Offset<xnn::XValue> DelegateGraph::pack_value(FlatBufferBuilder& builder, Id id) const {
  using xnn::XNNQuantParams;
  const XnnValue& value = values_[id];
  std::vector<uint32_t> dims;
  for (const graph::Size& size : value.shape) dims.push_back(static_cast<uint32_t>(size.example()));
  const auto argument = arguments_.find(id);
  const uint32_t external_id = argument != arguments_.end() ? argument->second : xnn::kNoId;
  const uint32_t flags = external_id == xnn::kNoId    ? 0
                         : external_id < input_count_ ? xnn::kExternalInput
                                                      : xnn::kExternalOutput;
  const auto tensor = xnn::CreateXNNTensorValueDirect(builder, value.datatype, static_cast<uint32_t>(dims.size()),
                                                      &dims, constant_index(value.data), external_id, flags, id);
  const auto quantized = [&](XNNQuantParams kind, auto parameters) {
    return xnn::CreateXValue(builder, xnn::XValueUnion::XNNQuantizedTensorValue,
                             xnn::CreateXNNQuantizedTensorValue(builder, tensor, kind, parameters.Union()).Union());
  };
  if (value.scales != nullptr) {
    const std::vector<float> none;
    const uint32_t index = constant_index(value.scales);
    const auto count = static_cast<uint32_t>(element_count(value.scales->shape).value());
    if (value.group_size == 0) {
      return quantized(XNNQuantParams::PerChannelQuant,
                       xnn::CreatePerChannelQuantDirect(builder, &none, value.channel_dim, index, count));
    }
    return quantized(XNNQuantParams::PerChannelGroupQuant,
                     xnn::CreatePerChannelGroupQuantDirect(builder, &none, 0, value.group_size, nullptr, index, count));
  }
  if (value.nonbatch_dims != 0) {
    return quantized(XNNQuantParams::PerTokenDynamicQuant,
                     xnn::CreatePerTokenDynamicQuant(builder, value.nonbatch_dims));
  }
  if (value.scale != 0) {
    return quantized(XNNQuantParams::PerTensorQuant, xnn::CreatePerTensorQuant(builder, value.scale, value.zero_point));
  }
  return xnn::CreateXValue(builder, xnn::XValueUnion::XNNTensorValue, tensor.Union());
}

Offset<xnn::XNode> DelegateGraph::pack_node(FlatBufferBuilder& builder, uint32_t position) const {
  const XnnNode& node = nodes_[position];
  const XnnValue& output = values_[node.output];
  Attributes attributes = node.attributes;
  if (auto* pad = std::get_if<xnn::PadNodeT>(&attributes); pad != nullptr && output.is_static_int8()) {
    pad->padding_value = (pad->padding_value - static_cast<float>(output.zero_point)) * output.scale;
  }
  const Offset<void> packed = std::visit(
      [&]<typename Table>(Table& table) {
        set_ids(table, node);
        return Table::TableType::Pack(builder, &table).Union();
      },
      attributes);
  const auto bounds = node.bounds == Bounds() ? 0 : xnn::CreateOutputMinMax(builder, node.bounds.min, node.bounds.max);
  return xnn::CreateXNode(builder, node.kind, packed, position, bounds);
}

std::vector<std::byte> DelegateGraph::flatbuffer(const Placer& place) const {
  FlatBufferBuilder builder;
  std::vector<Offset<xnn::XNode>> nodes;
  for (uint32_t position = 0; position < nodes_.size(); ++position) nodes.push_back(pack_node(builder, position));
  std::vector<Offset<xnn::XValue>> values;
  for (Id id = 0; id < values_.size(); ++id) values.push_back(pack_value(builder, id));
  std::vector<Offset<xnn::ConstantDataOffset>> constants = {xnn::CreateConstantDataOffset(builder)};
  for (size_t index = 0; index < constants_.size(); ++index) {
    const xnn::ConstantDataOffsetT entry = place(index, constants_[index]);
    constants.push_back(xnn::ConstantDataOffset::Pack(builder, &entry));
  }
  std::vector<uint32_t> inputs;
  std::vector<uint32_t> outputs;
  for (const auto& [id, argument] : arguments_) (argument < input_count_ ? inputs : outputs).push_back(id);
  xnn::FinishXNNGraphBuffer(builder, xnn::CreateXNNGraphDirect(builder, "0", &nodes, &values, argument_count_, &inputs,
                                                               &outputs, nullptr, nullptr, &constants));
  const Bytes bytes = std::as_bytes(std::span(builder.GetBufferPointer(), builder.GetSize()));
  return {bytes.begin(), bytes.end()};
}

}  // namespace xg::visitors
