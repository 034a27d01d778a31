#include "lowering/calibration/graph_runner.h"

#include "base/error.h"
#include "base/os/temporary_file.h"
#include "graph/builder.h"
#include "lowering/stages.h"

namespace xg::lowering {

Roots::Roots(const graph::Graph& graph)
    : inputs(graph.inputs),
      outputs(graph.outputs),
      updates(graph.updates),
      checks(graph.checks),
      guards(graph.guards),
      notes(graph.notes) {}

void Roots::restore(graph::Graph& graph) const {
  graph.inputs = inputs;
  graph.outputs = outputs;
  graph.updates = updates;
  graph.checks = checks;
  graph.guards = guards;
  graph.notes = notes;
}

OpenedGraph write_and_open(graph::Graph& graph, bool fully_delegated) {
  const TemporaryPath temporary = or_throw(TemporaryPath::create());
  AtomicFile file = or_throw(AtomicFile::create(temporary.path()));
  serializer::Written written = serializer::write_xnng(graph, file, fully_delegated);
  const uint64_t file_bytes = file.size();
  or_throw(file.commit());
  return {std::move(written), or_throw(runtime::Model::open(temporary.path())), file_bytes};
}

void set_inputs(runtime::Session& session, const Call& call) {
  for (size_t index = 0; index < call.size(); ++index) {
    const graph::Tensor input = call[index].dense();
    or_throw(session.set_input(index, input.dtype, input.sizes, input.bytes()));
  }
}

GraphRunner::GraphRunner(graph::Graph& graph, const graph::Values& values, const Roots& version) {
  const Roots present(graph);
  const Result<OpenedGraph> opened = catching([&] {
    const graph::Builder b(graph);
    version.restore(graph);
    graph.outputs.clear();
    for (const graph::Value value : values) {
      graph.set_origin(value->origin);
      b.output(cat("value_", graph.outputs.size()), b.cast(value, DType::kF32));
    }
    passes::Tally tally;
    passes::run_passes(passes::finishing_passes(), graph, tally);
    return write_and_open(graph);
  });
  present.restore(graph);
  session_ = or_throw(runtime::Session::create(or_throw(opened).model));
}

void GraphRunner::run(const Call& call, bool restarts) {
  if (restarts) or_throw(session_->reset());
  set_inputs(*session_, call);
  or_throw(session_->run());
}

void GraphRunner::run_all(const CallSource& calls, const std::vector<graph::Port>& inputs, std::string_view stage,
                          const Progress& progress, const std::function<void(size_t index)>& take) {
  size_t index = 0;
  for_each_call(calls, inputs, stage, progress, [&](const Call& call) {
    run(call, calls.restarts_at(index));
    take(index++);
  });
}

std::span<const float> GraphRunner::result(size_t index) const {
  const runtime::TensorView view = or_throw(session_->output(index));
  return {view.as<const float>(), static_cast<size_t>(view.elements())};
}

}  // namespace xg::lowering
