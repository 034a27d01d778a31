#pragma once

// Loads and runs whatever bytes it is given. For the mutation test and the fuzzers.

#include <algorithm>
#include <chrono>
#include <cstring>
#include <future>
#include <vector>

#include "base/checked.h"
#include "runtime/delegate/delegate.h"
#include "runtime/model/operands.h"
#include "runtime/model/size_table.h"
#include "runtime/session/session.h"
#include "schema/program/container.h"
#include "schema/program/program_generated.h"
#include "schema/xnn/shapes.h"

namespace xg::test {

// A damaged file may soundly ask for gigabytes and minutes, which shows nothing.
inline constexpr int64_t kMostElements = 1 << 16;

inline Status check_is_cheap(const runtime::Model& model, std::span<const runtime::Sizes> shapes) {
  const fb::Method& method = model.method();
  const runtime::LateSizes& late = model.methods()[0].late();
  runtime::SizeTable table(method, late);
  XG_TRY(table.bind(model.inputs(), shapes));
  const runtime::Sizes& sizes = table.sizes();
  int64_t largest = 0;
  for (const fb::Buffer* buffer : *method.buffers()) largest = std::max(largest, sizes[buffer->elements()]);
  for (uint32_t i = 0; i < method.steps()->size(); ++i) {
    if (late.is_late_step(i)) continue;
    const fb::Step& step = *method.steps()->Get(i);
    std::vector<runtime::TensorView> views(step.inputs()->size() + step.outputs()->size());
    XG_TRY(runtime::resolve_operands(method, step, sizes, views));
    for (const runtime::TensorView& view : views) largest = std::max(largest, view.elements());
    const runtime::Delegate* delegate = model.methods()[0].delegates()[i].get();
    if (delegate == nullptr) continue;
    std::vector<xnn::Shape> inner = xnn::declared_shapes(delegate->graph);
    XG_TRY(delegate->infer_shapes(std::span(views).first(step.inputs()->size()),
                                  std::span(views).last(step.outputs()->size()), inner));
    for (const xnn::Node& node : delegate->graph.nodes) {
      largest = std::max(largest, inner[node.output].elements());
      if (node.family == xnn::Family::kPool)
        largest = std::max(largest, 64 * windows_of(node)[0].size * windows_of(node)[1].size);
    }
  }
  return largest <= kMostElements ? Status() : failure(Code::kUnsupported, "too costly to try");
}

// A damaged loop may soundly never end.
inline Status run_briefly(runtime::Session& session) {
  if (session.model().bodies().empty()) return session.run();
  std::future<Status> run = std::async(std::launch::async, [&] { return session.run(); });
  while (run.wait_for(std::chrono::milliseconds(20)) != std::future_status::ready) session.cancel();
  return run.get();
}

// Runs at the example's shapes, with `change` added to each first axis that allows it.
inline Status exercise_once(runtime::Session& session, int64_t change) {
  std::vector<runtime::Sizes> shapes;
  for (const runtime::PortInfo& input : session.model().inputs()) {
    shapes.emplace_back();
    for (const runtime::AxisInfo& axis : input.axes) {
      shapes.back().push_back(
          std::max(axis.min, std::min(axis.example + (&axis == input.axes.data() ? change : 0), axis.max)));
    }
  }
  XG_TRY(check_is_cheap(session.model(), shapes));
  for (size_t i = 0; i < shapes.size(); ++i) {
    XG_ASSIGN(const std::span<std::byte> buffer, session.input_buffer(i, shapes[i]));
    std::fill(buffer.begin(), buffer.end(), change > 0 ? std::byte{0xFF} : std::byte{0});
  }
  XG_TRY(run_briefly(session));
  for (size_t i = 0; i < session.model().outputs().size(); ++i) {
    XG_ASSIGN(const runtime::TensorView view, session.output(i));
    schema::checksum({view.data, static_cast<size_t>(view.elements()) * size_of(view.dtype)});
  }
  return session.reset();
}

// Corrects the checksums first, so that damage gets past them. Returns the result at the example's shapes.
inline Status exercise(std::vector<std::byte> file) {
  if (schema::FileHeader header; file.size() >= sizeof header) {
    std::memcpy(&header, file.data(), sizeof header);
    if (header.magic == schema::kFileMagic && fits(header.program_offset, header.program_size, file.size())) {
      header.program_checksum = schema::checksum(Bytes(file).subspan(header.program_offset, header.program_size));
      if (fits(header.data_offset, header.data_size, file.size())) {
        header.data_checksum = schema::checksum(Bytes(file).subspan(header.data_offset, header.data_size));
      }
      std::memcpy(file.data(), &header, sizeof header);
    }
  }
  XG_ASSIGN(const runtime::Model::Handle model, runtime::Model::open(Bytes(file)));
  XG_ASSIGN(const auto session, runtime::Session::create(model, {.threads = 1, .most_elements = kMostElements}));
  Status status = exercise_once(*session, 0);
  for (const int64_t change : {1, -1}) {
    if (Status other = exercise_once(*session, change); other.code() == Code::kInternal) return other;
  }
  return status;
}

}  // namespace xg::test
