#include "tasks/text/template/interpreter.h"

#include <algorithm>
#include <span>

#include "base/compiler.h"
#include "tasks/text/template/builtins.h"
#include "tasks/text/template/loop.h"
#include "tasks/text/template/printing.h"

namespace xg::text::jinja {
namespace {

// It lives no longer than its parent.
struct Scope {
  const Scope* parent;
  std::vector<std::pair<std::string_view, Value>, Charged<std::pair<std::string_view, Value>>> variables;

  const Value* find(std::string_view name) const {
    Budget::spend(variables.size() * (1 + name.size() / 8));
    const auto found = std::ranges::find_if(variables, [&](const auto& each) { return each.first == name; });
    return found == variables.end() ? nullptr : &found->second;
  }
  void set(std::string_view name, Value value) {
    if (const Value* found = find(name)) {
      *const_cast<Value*>(found) = std::move(value);
    } else {
      variables.emplace_back(name, std::move(value));
    }
  }
};
using ScopePointer = std::shared_ptr<Scope>;

ScopePointer scope_within(const Scope* parent) { return std::allocate_shared<Scope>(Charged<Scope>(), Scope{parent}); }

// A macro or `loop` may be smuggled out of its place, through a namespace.
template <typename T>
std::shared_ptr<T> still_alive(const std::weak_ptr<T>& pointer) {
  std::shared_ptr<T> alive = pointer.lock();
  if (!alive) refuse("a macro or a loop is used after its block has ended");
  return alive;
}

class Interpreter {
 public:
  explicit Interpreter(const Value& variables) : variables_(variables) {}
  Interpreter(const Interpreter&) = delete;
  // Namespaces may hold each other.
  ~Interpreter() {
    for (const Value& space : namespaces_) space.object().values.clear();
  }

  Text render(const Node& root) try {
    Text out;
    run(root, scope_within(nullptr), out);
    return out;
  } catch (const Error& error) {
    fail(error.code(), "line ", line_, ": ", error.what());
  }

 private:
  enum class Flow { kNext, kBreak, kContinue };

  // Counts a step, and limits recursion.
  class Visit {
   public:
    Visit(Interpreter& interpreter, const Node& node) : depth_(interpreter.depth_) {
      interpreter.line_ = node.line;
      Budget::spend(Budget::kStep);
      if (++depth_ > 300) refuse("it calls macros too deeply");
    }
    ~Visit() { --depth_; }

   private:
    int& depth_;
  };

  Flow run(const Node& node, const ScopePointer& scope, Text& out) {
    const Visit visit(*this, node);
    const std::vector<Node>& parts = node.parts;
    switch (node.kind) {
      case Node::kBody:
        for (const Node& part : parts) {
          if (const Flow flow = run(part, scope, out); flow != Flow::kNext) return flow;
        }
        break;
      case Node::kScope:
        return run(parts[0], scope_within(scope.get()), out);
      case Node::kOutput:
        print(out, evaluate(parts[0], scope));
        break;
      case Node::kIf:
        for (size_t i = 0; i < parts.size(); i += 2) {
          if (i + 1 == parts.size()) return run(parts[i], scope, out);
          if (evaluate(parts[i], scope).is_true()) return run(parts[i + 1], scope, out);
        }
        break;
      case Node::kFor:
        return run_loop(node, scope, out);
      case Node::kSet:
        assign(parts[0], evaluate(parts[1], scope), *scope);
        break;
      case Node::kMacro:
        define_macro(node, scope);
        break;
      default:
        return node.kind == Node::kBreak ? Flow::kBreak : Flow::kContinue;
    }
    return Flow::kNext;
  }

  void assign(const Node& target, const Value& value, Scope& scope) {
    if (target.kind == Node::kName) return scope.set(target.text, value);
    if (target.kind == Node::kAttribute) {
      const Value owner = look_up(target.parts[0].text, scope);
      if (!owner.is(Type::kNamespace)) owner.is_not("a namespace");
      return owner.set(Value::string(target.text), value);
    }
    const Items items = value.iterate();
    if (items.size() != target.parts.size()) fault(items.size(), " values go to ", target.parts.size(), " names");
    for (size_t i = 0; i < items.size(); ++i) assign(target.parts[i], items[i], scope);
  }

  Flow run_loop(const Node& node, const ScopePointer& scope, Text& out) {
    const auto scope_with = [&](const Value& item) {
      ScopePointer inner = scope_within(scope.get());
      assign(node.parts[0], item, *inner);
      return inner;
    };
    const auto loop = std::make_shared<Loop>(evaluate(node.parts[1], scope).iterate(), [&](const Value& item) {
      return node.parts[2].kind == Node::kAbsent || evaluate(node.parts[2], scope_with(item)).is_true();
    });
    const Value variable(Type::kLoop, {});
    variable.object().function = [weak = std::weak_ptr(loop)](const Arguments& name) {
      return still_alive(weak)->attribute(name.unnamed[0].text());
    };
    // As in Jinja, the `else` runs unless the body has once reached its end.
    bool has_finished_once = false;
    for (Flow flow = Flow::kNext; flow != Flow::kBreak && loop->advance(); has_finished_once |= flow == Flow::kNext) {
      const ScopePointer inner = scope_with(loop->item());
      inner->set("loop", variable);
      flow = run(node.parts[3], inner, out);
    }
    return has_finished_once ? Flow::kNext : run(node.parts[4], scope_within(scope.get()), out);
  }

  void define_macro(const Node& node, const ScopePointer& scope) {
    const auto macro = [this, &node, home = std::weak_ptr(scope)](const Arguments& arguments) {
      const std::span parameters = std::span(node.parts).subspan(1);
      const ScopePointer inner = scope_within(still_alive(home).get());
      const Value named(Type::kDict, arguments.names, arguments.named);
      size_t used = std::min(arguments.unnamed.size(), parameters.size());
      for (size_t i = 0; i < parameters.size(); ++i) {
        const bool is_unnamed = i < arguments.unnamed.size();
        const Value* given = is_unnamed ? &arguments.unnamed[i] : named.find(Value::string(parameters[i].text));
        used += given != nullptr && !is_unnamed;
        inner->set(parameters[i].text, given ? *given : evaluate(parameters[i].parts[0], inner));
      }
      if (used < arguments.unnamed.size() + named.length()) fault("the macro '", node.text, "' has no such argument");
      return evaluate(node.parts[0], inner);
    };
    scope->set(node.text, {macro, Value()});
  }

  Value look_up(const std::string& name, const Scope& innermost) {
    if (name == "true" || name == "True" || name == "false" || name == "False") return name.size() == 4;
    if (name == "none" || name == "None") return Value::none();
    for (const Scope* scope = &innermost; scope != nullptr; scope = scope->parent) {
      if (const Value* found = scope->find(name)) return *found;
    }
    if (const Value* found = variables_.find(Value::string(name))) return *found;
    if (name != "namespace") return global_function(name);
    const auto make_namespace = [this](const Arguments& arguments) {
      const Value members = global_function("dict").object().function(arguments);
      return namespaces_.emplace_back(Type::kNamespace, members.iterate(), members.object().values);
    };
    return {make_namespace, Value()};
  }

  Arguments evaluate_all(std::span<const Node> nodes, const ScopePointer& scope) {
    Arguments arguments;
    for (const Node& node : nodes) {
      if (node.kind == Node::kKeyword) {
        arguments.names.push_back(Value::string(node.text));
        arguments.named.push_back(evaluate(node.parts[0], scope));
      } else {
        arguments.unnamed.push_back(evaluate(node, scope));
      }
    }
    return arguments;
  }

  // Those whose parts are not all evaluated, and those that recurse through macros, which needs a small stack frame.
  Value evaluate(const Node& node, const ScopePointer& scope) {
    const Visit visit(*this, node);
    const std::vector<Node>& parts = node.parts;
    switch (node.kind) {
      case Node::kAnd:
      case Node::kOr: {
        Value first = evaluate(parts[0], scope);
        return first.is_true() == (node.kind == Node::kOr) ? first : evaluate(parts[1], scope);
      }
      case Node::kChoice:
        return evaluate(parts[evaluate(parts[0], scope).is_true() ? 1 : 2], scope);
      case Node::kComparison:
        return compare_chain(parts, scope);
      case Node::kCaptured: {
        Text out;
        run(parts[0], scope_within(scope.get()), out);
        return out;
      }
      case Node::kName:
        return look_up(node.text, *scope);
      default:
        Arguments operands = evaluate_all(parts, scope);
        line_ = node.line;
        return node.kind == Node::kCall ? call(operands) : combine(node, operands);
    }
  }

  bool compare_chain(const std::vector<Node>& parts, const ScopePointer& scope) {
    Value left = evaluate(parts[0], scope);
    return std::all_of(parts.begin() + 1, parts.end(), [&](const Node& link) {
      const Value right = evaluate(link.parts[0], scope);
      return compare(link.text, std::exchange(left, right), right);
    });
  }

  static Value call(Arguments& operands) {
    const Value function = operands.unnamed[0];
    if (!function.is(Type::kFunction)) function.is_not("a function");
    operands.unnamed.erase(operands.unnamed.begin());
    return function.object().function(operands);
  }

  XG_NOINLINE static Value combine(const Node& node, Arguments& operands) {
    Items& values = operands.unnamed;
    switch (node.kind) {
      case Node::kString:
        return Value::string(node.text);
      case Node::kInteger:
      case Node::kFloat:
        return parse_number(node.text, node.kind == Node::kFloat);
      case Node::kList:
      case Node::kTuple:
        return {node.kind == Node::kList ? Type::kList : Type::kTuple, std::move(values)};
      case Node::kDict: {
        const Value dict(Type::kDict, {});
        for (size_t i = 0; i < values.size(); i += 2) dict.set(values[i], values[i + 1]);
        return {Type::kDict, dict.iterate(), dict.object().values};
      }
      case Node::kAttribute:
        return attribute_of(values[0], Value::string(node.text));
      case Node::kItem:
        return item_of(values[0], values[1]);
      case Node::kSlice:
        for (size_t i = 1; i < 4; ++i) {
          if (node.parts[i].kind == Node::kAbsent) values[i] = Value::none();
        }
        return slice(values[0], values[1], values[2], values[3]);
      case Node::kFilter:
        return apply_filter(node.text, operands);
      case Node::kTest:
        return apply_test(node.text, operands);
      case Node::kNot:
        return !values[0].is_true();
      case Node::kOperator:
        return apply_operator(node.text, values[0], values[1]);
      default:
        return {};
    }
  }

  const Value& variables_;
  Items namespaces_;
  int line_ = 1;
  int depth_ = 0;
};

}  // namespace

Text interpret(const Node& root, const Value& variables) { return Interpreter(variables).render(root); }

}  // namespace xg::text::jinja
