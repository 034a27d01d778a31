#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <unordered_map>
#include <vector>

#include "graph/builder.h"
#include "graph/queries.h"
#include "serializer/program_writer.h"
#include "serializer/serializer.h"
#include "serializer/size_table.h"
#include "serializer/view.h"

namespace xg::serializer {

// A method as it grows: its buffers, its steps, and where each value lies.
class MethodWriter {
 public:
  MethodWriter(const std::string& name, graph::Graph& graph, ProgramWriter& data, Written& written);

  const graph::Builder& builder() const { return builder_; }
  SizeTable& sizes() { return sizes_; }
  ProgramWriter& data() { return data_; }
  Written& written() { return written_; }

  // Of a value that has been placed, or of an input, state or constant.
  View view_of(graph::Value value);
  void place(graph::Value value, const View& view) { views_[value] = view; }
  // Places a value that the last step has finished, as its output `output`.
  void complete(graph::Value value, const View& view, size_t output = 0);

  // The step that has computed a value.
  uint32_t step_of(graph::Value value) const { return steps_.at(value); }
  // The value's view if it is dense, and else a copy.
  View dense_view_of(graph::Value value);

  View allocate(DType dtype, const graph::Shape& shape);
  // Memory for a kernel's result, laid out so that a permute after it comes for free.
  View allocate_result(graph::Value value);
  fb::BufferKind kind_of(const View& view) const { return method_.buffers[view.buffer]->kind; }
  bool is_whole_buffer(const View& view) const;

  // Steps from now on are for these nodes, and if kernels, for this reason.
  void begin(const std::vector<const graph::Origin*>& origins, const std::string& reason);
  template <typename Work>
  void add_step(Work work, const std::vector<View>& inputs, const std::vector<View>& outputs) {
    fb::WorkUnion any;
    any.Set(std::move(work));
    add_any_step(std::move(any), inputs, outputs);
  }
  void copy(const View& from, const View& to) { add_step(fb::CopyT(), {from}, {to}); }

  // The view must be the whole of a scratch buffer.
  void add_output(const graph::Port& port, const View& view);
  std::unique_ptr<fb::MethodT> finish() { return std::make_unique<fb::MethodT>(std::move(method_)); }

 private:
  uint32_t add_buffer(fb::BufferKind kind, DType dtype, const graph::Shape& shape);
  std::unique_ptr<fb::PortT> port_for(const graph::Port& port, uint32_t buffer);
  void add_any_step(fb::WorkUnion work, const std::vector<View>& inputs, const std::vector<View>& outputs);

  graph::Builder builder_;
  graph::Users users_;
  ProgramWriter& data_;
  fb::MethodT method_;
  SizeTable sizes_;
  Written& written_;
  std::unordered_map<graph::Value, View> views_;
  std::unordered_map<graph::Value, uint32_t> steps_;
  std::vector<graph::Size> elements_;  // By buffer.
  std::unordered_map<const graph::Origin*, uint32_t> origin_indices_;
  std::vector<uint32_t> origins_;
  std::string reason_;
  std::vector<View> last_outputs_;
};

}  // namespace xg::serializer
