#include "serializer/scheduler.h"

#include <algorithm>
#include <unordered_map>

#include "base/error.h"
#include "graph/bodies.h"
#include "schema/xnn/payload.h"
#include "serializer/kernel_steps.h"
#include "visitors/delegate_graph.h"

namespace xg::serializer {
namespace {

using namespace graph;
using visitors::Mode;
using visitors::Piece;

// The qdint8 value of a linear layer, which cannot leave its delegate; or null.
Value dynamic_input(const Task& task) {
  if (task.kind != Task::Kind::kDelegate || task.piece.nodes.back().kind != xnn::XNodeUnion::XNNFullyConnected) {
    return nullptr;
  }
  const visitors::XnnValue& input = task.piece.values[task.piece.nodes.back().inputs[0]];
  return input.datatype == xnn::XNNDatatype::qdint8 ? input.source : nullptr;
}

class Scheduler {
 public:
  Scheduler(const std::vector<Task>& tasks, Mode mode, MethodWriter& method)
      : tasks_(tasks), mode_(mode), m_(method), graph_(method.builder().graph()), users_(graph_) {
    for (size_t position = 0; position < tasks.size(); ++position) {
      const Task& task = tasks[position];
      if (task.kind == Task::Kind::kView) viewed_[task.node] = owner(task.inputs[0]);
      for (const Value input : task.inputs) last_read_[owner(input)] = position;
      if (const Value quantized = dynamic_input(task)) sharers_[quantized].push_back(&task);
    }
    for (const Value node : users_.order()) {
      if (users_.is_result(node)) last_read_[owner(node)] = tasks.size();
    }
  }

  void run() {
    for (size_t position = 0; position < tasks_.size(); ++position) {
      const Task& task = tasks_[position];
      graph_.set_origin(task.node->origin);
      if (task.kind == Task::Kind::kView) {
        m_.place(task.node, view_for(task.node));
      } else if (task.kind != Task::Kind::kDelegate) {
        add_kernel_steps(m_, task, may_overwrite(task.node, position));
      } else if (const Value quantized = dynamic_input(task); quantized == nullptr) {
        add_delegate({&task});
      } else if (sharers_[quantized].front() == &task) {
        add_delegate(sharers_[quantized]);
      }
    }
    for (const Port& port : graph_.outputs) add_output(port);
    update_state();
  }

 private:
  // The value whose memory this one lies in.
  Value owner(Value value) const {
    const auto found = viewed_.find(value);
    return found != viewed_.end() ? found->second : value;
  }

  bool may_overwrite(Value node, size_t position) {
    if (!node->is<Scatter>()) return false;
    const Value data = node->input(0);
    const auto is_updated = [&](const StateUpdate& update) {
      return update.state == owner(data) && update.value != update.state;
    };
    if (last_read_[owner(data)] != position || owner(node->input(1)) == owner(data) ||
        owner(node->input(2)) == owner(data) ||
        (owner(data)->is<State>() && std::ranges::none_of(graph_.updates, is_updated))) {
      return false;
    }
    const View view = m_.view_of(data);
    return m_.is_whole_buffer(view) && m_.kind_of(view) != fb::BufferKind::Input &&
           m_.kind_of(view) != fb::BufferKind::Constant;
  }

  View view_for(Value node) {
    const View from = m_.view_of(node->input(0));
    if (const auto* permute = node->as<Permute>()) return from.permuted(permute->order);
    if (const auto* slice = node->as<Slice>()) return from.sliced(*slice);
    if (const auto* unfold = node->as<Unfold>()) return from.unfolded(*unfold, node->shape);
    if (node->is<Broadcast>()) return from.broadcast(node->shape);
    const std::optional<View> reshaped = from.reshaped(node->shape);
    return reshaped ? *reshaped : dense(node->input(0)).reshaped(node->shape).value();
  }

  View dense(Value value) {
    const View view = m_.view_of(value);
    if (view.is_dense()) return view;
    const auto found = dense_copies_.find(value);
    return found != dense_copies_.end() ? found->second
                                        : dense_copies_[value] = copy_of(value, "its reader needs it dense");
  }

  // In a new buffer.
  View copy_of(Value value, const std::string& reason) {
    const View view = m_.view_of(value);
    const View copy = m_.allocate(value->dtype, value->shape);
    if (element_count(value->shape) == 0) return copy;
    // XNNPACK's tiles are mostly empty for the three channels of a colour image, and our copy is faster there.
    const bool transposes = value->is<Permute>() && !value->is_constant && !view.is_dense() &&
                            m_.view_of(value->input(0)).is_dense() && value->shape.back() != 3;
    visitors::Visit visit;
    if (transposes) visit = visitors::visit(graph_, users_, value, mode_);
    if (mode_ != Mode::kFastest) visit = visitors::visit_copy(graph_, value, mode_);
    if (visit.piece) {
      add_step({&*visit.piece}, {copy});
    } else if (mode_ == Mode::kFastest) {
      m_.begin({value->origin}, reason);
      m_.copy(view, copy);
    } else {
      refuse("the model cannot be fully delegated: an output is a copy of ", value->origin->text(), ", and ",
             visit.refusal);
    }
    return copy;
  }

  void add_delegate(const std::vector<const Task*>& tasks) {
    std::vector<const Piece*> pieces;
    std::vector<View> outputs;
    for (const Task* task : tasks) {
      pieces.push_back(&task->piece);
      outputs.push_back(m_.allocate(task->node->dtype, task->node->shape));
    }
    add_step(pieces, outputs);
    for (size_t i = 0; i < tasks.size(); ++i) m_.complete(tasks[i]->node, outputs[i], i);
  }

  // The pieces all have the same inputs.
  void add_step(const std::vector<const Piece*>& pieces, const std::vector<View>& outputs) {
    std::vector<View> inputs;
    for (const Value input : pieces[0]->inputs) inputs.push_back(dense(input));
    visitors::DelegateGraph delegate;
    std::vector<visitors::Id> results;
    for (const Piece* piece : pieces) {
      results.push_back(delegate.add(*piece));
      count_piece(*piece, graph_, m_.written());
    }
    delegate.set_arguments(pieces[0]->inputs, results);

    fb::DelegateT work;
    work.payload =
        std::make_unique<fb::Extent>(m_.data().add(xnn::write_payload(delegate.flatbuffer(visitors::keyed_by_index))));
    for (const Value data : delegate.constants()) {
      fb::DelegateConstantT& constant = *work.constants.emplace_back(std::make_unique<fb::DelegateConstantT>());
      constant.key = visitors::keyed_by_index(work.constants.size() - 1, data).named_key;
      constant.data = std::make_unique<fb::Extent>(m_.data().add(data));
      constant.stored_as = static_cast<fb::DType>(delegate.stored_as(data));
    }
    std::vector<const Origin*> origins;
    for (const visitors::XnnNode& node : delegate.nodes()) {
      origins.push_back(node.origin);
      ++m_.written().delegated[xnn::EnumNameXNodeUnion(node.kind)];
    }
    m_.begin(origins, "");
    m_.add_step(std::move(work), inputs, outputs);
  }

  void add_output(const Port& port) {
    const auto is_free = [&](const View& view) {
      return m_.kind_of(view) == fb::BufferKind::Scratch && m_.is_whole_buffer(view);
    };
    const View view = m_.view_of(port.value);
    m_.add_output(port, is_free(view) ? view : copy_of(port.value, "an output needs a dense buffer of its own"));
  }

  void update_state() {
    const std::string reason = "it keeps state for the next call";
    std::vector<std::tuple<Value, View, View>> copies;
    for (const StateUpdate& update : graph_.updates) {
      if (users_.count(update.state) == 0 && !update.state->as<State>()->is_shared) continue;
      const View state = m_.view_of(update.state);
      const View next = m_.view_of(update.value);
      if (next.buffer == state.buffer && m_.is_whole_buffer(next)) continue;
      // One state's next value may lie in another's buffer, or in its own, so all such are set aside first.
      const bool is_exposed = m_.kind_of(next) == fb::BufferKind::State;
      copies.emplace_back(update.value, is_exposed ? copy_of(update.value, reason) : next, state);
    }
    for (const auto& [value, from, to] : copies) {
      m_.begin({value->origin}, reason);
      m_.copy(from, to);
    }
  }

  const std::vector<Task>& tasks_;
  Mode mode_;
  MethodWriter& m_;
  Graph& graph_;
  Users users_;
  std::unordered_map<Value, Value> viewed_;
  std::unordered_map<Value, size_t> last_read_;  // By owner: the position of a task, or one past the last.
  std::unordered_map<Value, std::vector<const Task*>> sharers_;
  std::unordered_map<Value, View> dense_copies_;
};

}  // namespace

void schedule(const std::vector<Task>& tasks, Mode mode, MethodWriter& method) { Scheduler(tasks, mode, method).run(); }

std::unique_ptr<fb::BodyCallT> write_body(MethodWriter& caller, const Body& body) {
  Graph& graph = caller.builder().graph();
  const InsideBody inside(graph, body);
  std::vector<StepResult> results = std::move(caller.written().results);
  const std::vector<Task> tasks = plan_tasks(graph, Mode::kFastest);
  MethodWriter method("body", graph, caller.data(), caller.written());
  schedule(tasks, Mode::kFastest, method);
  caller.written().results = std::move(results);
  auto call = std::make_unique<fb::BodyCallT>();
  call->sizes = caller.sizes().indices_of(method.sizes().caller_symbols());
  call->body = caller.data().add_body(method.finish());
  return call;
}

void count_piece(const Piece& piece, Graph& graph, Written& written) {
  written.implicit_dequantizes += piece.implicit_dequantizes;
  written.fused_activations += piece.fused_activations;
  for (const std::string& caveat : piece.caveats) graph.note(caveat);
}

}  // namespace xg::serializer
