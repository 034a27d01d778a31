#include "serializer/plan.h"

#include <algorithm>
#include <map>
#include <unordered_map>
#include <unordered_set>

#include "base/error.h"
#include "graph/rewriter.h"
#include "serializer/expansions.h"
#include "serializer/kernel_steps.h"
#include "serializer/map_compiler.h"

namespace xg::serializer {
namespace {

using namespace graph;
using visitors::Mode;

constexpr size_t kMostFused = 48;
constexpr int kMostRounds = 12;

struct Obstacle {
  Value node;
  std::string reason;
};

// Works from the results back to the inputs, so that a node is planned only if some task reads it, and after all those.
class Planner {
 public:
  Planner(Graph& graph, Mode mode) : graph_(graph), mode_(mode), users_(graph) {
    for (auto node = users_.order().rbegin(); node != users_.order().rend(); ++node) {
      if ((users_.is_result(*node) || readers_.contains(*node)) && needs_task(*node) && !join_reader(*node)) {
        plan(*node);
      }
    }
  }

  std::vector<Task> take_tasks() {
    std::ranges::reverse(tasks_);
    for (Task& task : tasks_) {
      if (task.kind != Task::Kind::kMap) continue;
      std::ranges::reverse(task.fused);
      std::erase_if(task.inputs, [&](Value input) { return std::ranges::count(task.fused, input) > 0; });
    }
    return std::move(tasks_);
  }
  const std::vector<Obstacle>& obstacles() const { return obstacles_; }

 private:
  bool needs_task(Value node) const {
    if (node->is<Input>() || node->is<State>() || element_count(node->shape) == 0) return false;
    return node->is<Check>() || !node->is_constant || (mode_ == Mode::kFastest && !visitors::is_worth_storing(node));
  }

  const visitors::Visit& visit(Value node) {
    const auto found = visits_.find(node);
    return found != visits_.end() ? found->second : visits_[node] = visitors::visit(graph_, users_, node, mode_);
  }

  void read(size_t task, const Values& inputs) {
    for (const Value input : inputs) {
      if (std::ranges::count(tasks_[task].inputs, input) > 0) continue;
      tasks_[task].inputs.push_back(input);
      readers_[input].push_back(task);
    }
  }

  void add(Task task, const Values& inputs) {
    tasks_.push_back(std::move(task));
    read(tasks_.size() - 1, inputs);
  }

  // Whether `node` can be computed on the fly by an elementwise kernel of this shape, at no loss.
  bool can_fuse(Value node, const Shape& shape) {
    if (!is_mappable(node) || !needs_task(node) || (node->shape != shape && !node->is<SizeValue>())) return false;
    if (!node->is<Clamp>() && !node->is<Quantize>()) return true;
    const std::optional<visitors::Piece>& piece = visit(node).piece;
    return !piece || !piece->fuses;
  }

  bool join_reader(Value node) {
    const std::vector<size_t> readers = readers_[node];
    if (readers.size() != 1 || users_.is_result(node)) return false;
    Task& task = tasks_[readers[0]];
    if (task.kind != Task::Kind::kMap || task.fused.size() >= kMostFused || !can_fuse(node, task.node->shape)) {
      return false;
    }
    task.fused.push_back(node);
    read(readers[0], node->inputs);
    return true;
  }

  // Why the elementwise kernel suits a node that XNNPACK could also run, or null.
  const char* advantage_of_kernel(Value node) {
    if (!can_fuse(node, node->shape)) return nullptr;
    for (const Value operand : node->inputs) {
      if (users_.count(operand) == 1 && can_fuse(operand, node->shape))
        return "one pass does several elementwise steps";
    }
    return std::ranges::any_of(node->inputs, is_strided) ? kReadsStrided : nullptr;
  }

  static bool is_strided(Value value) {
    while (value->is<Reshape>()) value = value->input(0);
    return value->is_view() && !value->is_constant;
  }

  void plan(Value node) {
    const bool has_kernels = mode_ == Mode::kFastest;
    if (has_kernels ? node->is_view() : node->is<Reshape>() && mode_ != Mode::kExecuTorch) {
      return add({Task::Kind::kView, node}, node->inputs);
    }
    const visitors::Visit& visited = visit(node);
    const char* advantage = has_kernels && visited.piece ? advantage_of_kernel(node) : nullptr;
    if (has_kernels && node->is<Concat>() && std::ranges::any_of(node->inputs, is_strided)) advantage = kReadsStrided;
    const std::string reason = advantage != nullptr ? advantage : visited.refusal;
    if (visited.piece && advantage == nullptr) {
      add({.kind = Task::Kind::kDelegate, .node = node, .piece = *visited.piece}, visited.piece->inputs);
    } else if (has_kernels && is_mappable(node)) {
      add({.kind = Task::Kind::kMap, .node = node, .fused = {node}, .reason = reason}, node->inputs);
    } else if (const std::optional<Values> inputs = has_kernels ? kernel_inputs(node) : std::nullopt) {
      add({.kind = Task::Kind::kKernel, .node = node, .reason = reason}, *inputs);
    } else {
      // Planning goes on past it, to find every obstacle at once.
      obstacles_.push_back({node, reason});
      add({Task::Kind::kKernel, node}, node->inputs);
    }
  }

  static constexpr const char* kReadsStrided = "it reads a strided view, which XNNPACK would need a copy of";

  Graph& graph_;
  Mode mode_;
  Users users_;
  std::vector<Task> tasks_;
  std::vector<Obstacle> obstacles_;
  std::unordered_map<Value, std::vector<size_t>> readers_;
  std::unordered_map<Value, visitors::Visit> visits_;
};

// One line for each cause, with the first few nodes that it stops.
std::string describe(const std::vector<Obstacle>& obstacles) {
  constexpr size_t kMostNamed = 3;
  std::map<std::string, std::vector<std::string>> places;
  for (auto obstacle = obstacles.rbegin(); obstacle != obstacles.rend(); ++obstacle) {
    std::vector<std::string>& list = places[obstacle->reason];
    const std::string place = obstacle->node->origin->text();
    if (list.empty() || list.back() != place) list.push_back(place);
  }
  std::string text;
  for (const auto& [reason, list] : places) {
    text += cat("\n  ", reason, ":");
    for (size_t i = 0; i < std::min(list.size(), kMostNamed); ++i) text += cat("\n    ", list[i]);
    if (list.size() > kMostNamed) text += cat("\n    and ", list.size() - kMostNamed, " more");
  }
  return text;
}

}  // namespace

std::vector<Task> plan_tasks(Graph& graph, Mode mode) {
  for (int round = 0;; ++round) {
    Planner planner(graph, mode);
    std::vector<Obstacle> obstacles = planner.obstacles();
    for (const Value node : mode == Mode::kFastest ? Values() : graph.live_nodes()) {
      if (node->is<State>()) obstacles.push_back({node, "an XNNGraph keeps no state between calls"});
    }
    if (obstacles.empty()) return planner.take_tasks();
    std::unordered_set<Value> blocked;
    for (const Obstacle& obstacle : obstacles) blocked.insert(obstacle.node);
    const auto expand = [&](Rewriter& r, Value node) -> Value {
      if (!blocked.contains(r.original())) return nullptr;
      return mode == Mode::kFastest ? expand_for_kernels(r, node) : expand_for_xnnpack(r, node);
    };
    if (round == kMostRounds || Rewriter::run(graph, expand) == 0) {
      refuse(mode == Mode::kFastest ? "nothing can compute part of the model:" : "the model cannot be fully delegated:",
             describe(obstacles));
    }
  }
}

}  // namespace xg::serializer
