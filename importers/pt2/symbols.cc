#include "importers/pt2/symbols.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "base/error.h"

namespace xg::importers::pt2 {
namespace {

using graph::Size;

// slope * symbol + offset
struct Line {
  std::string symbol;
  int64_t slope;
  int64_t offset;
};

std::optional<Line> parse_line(const std::string& expression) {
  const Scope scope{[](const std::string& name) { return Size::symbol(name, 1, INT64_MAX, 2); },
                    [](const LeafPath&, int64_t) -> Size { refuse("a range names an argument"); }};
  const Result<Size> size = catching([&] { return parse_expression(expression, scope); });
  if (!size.ok() || size->terms().size() != 1) return std::nullopt;
  const Size::Term& term = size->terms().front();
  const bool is_line = term.factors.size() == 1 && term.factors[0]->kind == graph::SizeAtom::Kind::kSymbol;
  if (!is_line || term.coefficient <= 0) return std::nullopt;
  return Line{term.factors[0]->text, term.coefficient, size->constant()};
}

void replace_all(std::string& text, std::string_view from, std::string_view to) {
  for (size_t at = text.find(from); at != std::string::npos; at = text.find(from, at + to.size())) {
    text.replace(at, from.size(), to);
  }
}

// For each input that is only measured and appended to, as a cache that is passed in is: the axis along which it grows.
std::unordered_map<std::string, int64_t> growing_axes(const ExportedGraph& graph) {
  constexpr int64_t kUnseen = -1;
  std::unordered_map<std::string, int64_t> axes;
  for (const Argument& input : graph.inputs) axes[input.text] = kUnseen;
  for (const ExportedNode& node : graph.nodes) {
    if (node.origin.target == "aten.sym_size.int") continue;
    for (const NamedArgument& input : node.inputs) {
      axes.erase(input.value.text);
      const std::vector<Argument>& parts = input.value.items;
      const bool appends = node.origin.target == "aten.cat.default" &&
                           std::ranges::any_of(parts, [&](const Argument& part) { return !axes.contains(part.text); });
      for (const Argument& part : parts) {
        if (!part.is_named() || !axes.contains(part.text)) continue;
        if (!appends) {
          axes.erase(part.text);
          continue;
        }
        const int64_t axis = node.inputs.size() > 1 ? node.inputs[1].value.integer : 0;
        axes[part.text] = axis < 0 ? axis + std::ssize(graph.meta(part.text).sizes) : axis;
      }
    }
  }
  return axes;
}

}  // namespace

Symbols::Symbols(const Program& program) : program_(program) {
  const std::unordered_map<std::string, int64_t> growing = growing_axes(program.graph);
  for (size_t i = 0; i < program.graph.inputs.size(); ++i) {
    if (program.input_roles[i].kind == Role::Kind::kWeight) continue;
    const Argument& input = program.graph.inputs[i];
    const size_t position = arguments_.size();
    arguments_.push_back(&input);
    arguments_by_path_[cat("flat_args_", position)] = &input;
    if (position < program.input_paths.size()) arguments_by_path_[join(program.input_paths[position], "_")] = &input;
    if (input.kind != Argument::Kind::kTensor) continue;
    arguments_by_path_.emplace(input.text, &input);
    const std::vector<SavedSize>& sizes = program.graph.meta(input.text).sizes;
    const auto grows = growing.find(input.text);
    for (size_t axis = 0; axis < sizes.size(); ++axis) {
      discover(input.text, axis, sizes[axis], grows != growing.end() && std::cmp_equal(grows->second, axis));
    }
  }
  for (const Range& range : program.ranges) narrow(range);
  for (auto& [name, symbol] : symbols_) {
    XG_REQUIRE(symbol.example >= 0 && symbol.example <= symbol.max, "the example size of ", symbol.place,
               " is outside its range");
    symbol.min = std::min(symbol.min, symbol.example);
  }
}

void Symbols::discover(const std::string& input, size_t axis, const SavedSize& saved, bool may_be_empty) {
  if (saved.expression.empty()) return;
  if (const std::optional<Line> line = parse_line(saved.expression)) {
    const int64_t example = floor_divide(Size(saved.example) - line->offset, line->slope).value();
    Symbol& symbol = symbols_.emplace(line->symbol, Symbol{cat(input, ".shape[", axis, ']'), example, 0}).first->second;
    if (!may_be_empty) symbol.min = 1;
  }
}

void Symbols::narrow(const Range& range) {
  const std::optional<Line> line = parse_line(range.expression);
  const auto found = line ? symbols_.find(line->symbol) : symbols_.end();
  if (found == symbols_.end()) return;
  Symbol& symbol = found->second;
  // As in PyTorch, a minimum of 2 only records that tracing assumed a size other than 0 and 1.
  const int64_t min = ceil_divide(Size(range.min) - line->offset, line->slope).value();
  if (min > 2) symbol.min = std::max(symbol.min, min);
  if (range.max == INT64_MAX) return;
  symbol.max = std::min(symbol.max, floor_divide(Size(range.max) - line->offset, line->slope).value());
}

Size Symbols::symbol(const std::string& name) const {
  const auto found = symbols_.find(name);
  if (found != symbols_.end()) return Size::symbol(name, found->second.min, found->second.max, found->second.example);
  refuse("a size depends on ", name.starts_with('s') ? "an integer argument" : "the values in a tensor",
         ", and only sizes that follow from the inputs' shapes are supported; keep a fixed size, and mask with "
         "torch.where");
}

Size Symbols::size(const SavedSize& saved) {
  if (saved.expression.empty()) return saved.example;
  if (const auto found = parsed_.find(saved.expression); found != parsed_.end()) return found->second;
  const Scope scope{[&](const std::string& name) { return symbol(name); },
                    [](const LeafPath&, int64_t) -> Size { refuse("a size names an argument"); }};
  return parsed_[saved.expression] = parse_expression(saved.expression, scope);
}

graph::Shape Symbols::shape(const TensorMeta& meta) {
  graph::Shape result;
  result.reserve(meta.sizes.size());
  for (const SavedSize& saved : meta.sizes) {
    XG_REQUIRE(result.emplace_back(size(saved)).example() >= 0, "a tensor has a negative size");
  }
  return result;
}

void Symbols::check_integer_input(const graph::Builder& b, graph::Value value, const std::string& name) {
  const SavedSize& saved = program_.graph.integers.at(name);
  const std::optional<Line> line = parse_line(saved.expression);
  if (!line || symbols_.contains(line->symbol)) {
    const Size tied = size(saved);
    return b.check(b.binary(graph::Fn::kEqual, value, b.size_value(tied)), cat(name, " must equal ", tied.text()));
  }
  for (const Range& range : program_.ranges) {
    if (range.expression != line->symbol) continue;
    const graph::Value clamped =
        b.binary(graph::Fn::kMinimum, b.binary(graph::Fn::kMaximum, value, b.integer(range.min)), b.integer(range.max));
    b.check(b.binary(graph::Fn::kEqual, value, clamped), cat(name, " must be from ", range.min, " to ", range.max));
  }
}

Size Symbols::argument_size(const LeafPath& path, int64_t axis) {
  auto found = arguments_by_path_.find(join(path, "_"));
  // The items of **kwargs are named after their keys alone.
  if (found == arguments_by_path_.end() && !path.empty()) {
    found = arguments_by_path_.find(join(std::span(path).subspan(1), "_"));
  }
  if (found == arguments_by_path_.end()) refuse("there is no argument ", join(path, "."));
  const Argument& argument = *found->second;
  if (argument.kind == Argument::Kind::kInteger) return argument.integer;
  if (argument.kind == Argument::Kind::kNumber && program_.graph.integers.contains(argument.text)) {
    return size(program_.graph.integers.at(argument.text));
  }
  const std::vector<SavedSize>& sizes = program_.graph.meta(argument.text).sizes;
  XG_REQUIRE(axis >= 0 && axis < std::ssize(sizes), "the input ", argument.text, " has no axis ", axis);
  return size(sizes[axis]);
}

// L['x'].size()[0] becomes x.shape[0].
std::string Symbols::readable(const std::string& guard) const {
  std::string text = guard;
  for (size_t i = 0; i < arguments_.size() && text.find("flat_args") != std::string::npos; ++i) {
    replace_all(text, cat("L['flat_args'][", i, ']'), arguments_[i]->text);
  }
  for (size_t at = text.find("L['"); at != std::string::npos; at = text.find("L['", at)) {
    text.erase(at, 3);
    if (const size_t end = text.find("']", at); end != std::string::npos) text.erase(end, 2);
  }
  replace_all(text, ".size()", ".shape");
  return text;
}

void Symbols::add_guards(graph::Graph& graph) {
  const Scope scope{[&](const std::string& name) { return symbol(name); },
                    [&](const LeafPath& path, int64_t axis) { return argument_size(path, axis); }};
  for (const std::string& guard : program_.guards) {
    // How the example lay in memory changes no value.
    if (guard.find(".stride()") != std::string::npos || guard.find(".storage_offset()") != std::string::npos) continue;
    try {
      graph.require(parse_expression(guard, scope), readable(guard));
    } catch (const Error& error) {
      fail(error.code(), "the export is only valid if ", guard.substr(0, 300),
           ", which cannot be checked: ", error.what());
    }
  }
}

}  // namespace xg::importers::pt2
