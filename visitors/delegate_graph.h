#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <unordered_map>
#include <vector>

#include "base/status.h"
#include "visitors/piece.h"

namespace xg::visitors {

// Joins pieces into one XNNGraph, and writes its FlatBuffer.
class DelegateGraph {
 public:
  // Says where a constant is, given its index in constants().
  using Placer = std::function<xnn::ConstantDataOffsetT(size_t index, graph::Value data)>;

  // Returns the id of the piece's result. Throws if it reads integers with other parameters than an earlier piece.
  Id add(const Piece& piece);

  // The arguments, in order. An input that no piece reads keeps its place.
  void set_arguments(const graph::Values& inputs, const std::vector<Id>& outputs);

  const graph::Values& constants() const { return constants_; }
  // The 16-bit dtype of a constant that is declared float32 and that the runtime must widen; otherwise float32.
  DType stored_as(graph::Value data) const;
  const std::vector<XnnNode>& nodes() const { return nodes_; }
  const std::vector<XnnValue>& values() const { return values_; }

  std::vector<std::byte> flatbuffer(const Placer& place) const;

 private:
  Id merge(const XnnValue& value);
  void share_parameters();
  uint32_t constant_index(graph::Value data) const { return data == nullptr ? 0 : constant_indices_.at(data) + 1; }
  flatbuffers::Offset<xnn::XValue> pack_value(flatbuffers::FlatBufferBuilder& builder, Id id) const;
  flatbuffers::Offset<xnn::XNode> pack_node(flatbuffers::FlatBufferBuilder& builder, uint32_t position) const;

  std::vector<XnnValue> values_;
  std::vector<XnnNode> nodes_;
  std::vector<bool> is_computed_;
  std::unordered_map<graph::Value, Id> by_source_;
  graph::Values constants_;
  std::unordered_map<graph::Value, uint32_t> constant_indices_;
  std::map<Id, uint32_t> arguments_;
  uint32_t input_count_ = 0;
  uint32_t argument_count_ = 0;
};

// A Placer for a container that holds the constants: each one's key is its index.
xnn::ConstantDataOffsetT keyed_by_index(size_t index, graph::Value data);

// Puts a piece before the validator that the loader uses, at the example sizes and at the smallest.
Status check_piece(const graph::Graph& graph, const Piece& piece);

}  // namespace xg::visitors
