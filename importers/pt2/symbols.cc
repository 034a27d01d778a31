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
  const int64_t min = ceil_divide(Size(std::max<int64_t>(range.min, 0)) - line->offset, line->slope).value();
  if (min > 2) symbol.min = std::max(symbol.min, min);
  if (range.min == 0 && range.expression == line->symbol && symbol.min == 1) symbol.min = 0;
  if (range.max == INT64_MAX) return;
  symbol.max = std::min(symbol.max, floor_divide(Size(range.max) - line->offset, line->slope).value());
}

void Symbols::begin(graph::Graph& graph) {
  graph_ = &graph;
  from_data_ = {};
  parsed_.clear();
}

Range Symbols::range_of(const std::string& name) const {
  const auto found = std::ranges::find(program_.ranges, name, &Range::expression);
  return found != program_.ranges.end() ? *found : Range();
}

bool Symbols::is_defined(const std::string& name) const {
  return symbols_.contains(name) || from_data_.sizes.contains(name) || from_data_.integers.contains(name);
}

Size Symbols::symbol(const std::string& name, bool may_measure) {
  const auto found = symbols_.find(name);
  if (found != symbols_.end()) return Size::symbol(name, found->second.min, found->second.max, found->second.example);
  if (from_data_.sizes.contains(name)) return from_data_.sizes.at(name);
  if (!may_measure || !is_defined(name)) refuse("the size ", name, " depends on data in a way that is not supported");
  const Range range = range_of(name);
  return from_data_.sizes[name] = graph::Builder(*graph_).measure(from_data_.integers.at(name), range.max, range.min);
}

Size Symbols::parse(const SavedSize& saved, bool may_measure) {
  if (saved.expression.empty()) return saved.example;
  if (const auto found = parsed_.find(saved.expression); found != parsed_.end()) return found->second;
  bool is_lasting = true;
  const Scope scope{[&](const std::string& name) {
                      is_lasting = is_lasting && symbols_.contains(name);
                      return symbol(name, may_measure);
                    },
                    [](const LeafPath&, int64_t) -> Size { refuse("a size names an argument"); }};
  const Size size = parse_expression(saved.expression, scope);
  return is_lasting ? parsed_[saved.expression] = size : size;
}

Size Symbols::size(const SavedSize& saved) { return parse(saved, true); }

std::optional<Size> Symbols::known_size(const SavedSize& saved) {
  const Result<Size> size = catching([&] { return parse(saved, false); });
  return size.ok() ? std::optional(*size) : std::nullopt;
}

bool Symbols::define(const SavedSize& saved, const Size& size) {
  if (saved.expression.empty() || parsed_.contains(saved.expression)) return false;
  const std::optional<Line> line = parse_line(saved.expression);
  if (!line || is_defined(line->symbol)) return false;
  from_data_.sizes[line->symbol] = floor_divide(size - line->offset, line->slope);
  return true;
}

bool Symbols::define(const SavedSize& saved, graph::Value integer) {
  const std::optional<Line> line = saved.expression.empty() ? std::nullopt : parse_line(saved.expression);
  if (!line || is_defined(line->symbol)) return false;
  const graph::Builder b(*graph_);
  if (line->offset != 0) integer = b.sub(integer, b.integer(line->offset));
  from_data_.integers[line->symbol] = line->slope == 1 ? integer : b.div(integer, b.integer(line->slope));
  return true;
}

void Symbols::waive_assumed_minimum(const SavedSize& saved) {
  if (const std::optional<Line> line = parse_line(saved.expression))
    waived_.push_back(cat("expression ", line->symbol, " >= 2 "));
}

bool Symbols::is_waived(std::string_view assertion) const {
  return std::ranges::any_of(waived_,
                             [&](const std::string& text) { return assertion.find(text) != std::string::npos; });
}

bool Symbols::exclude_empty(const std::vector<graph::Guard>& guards) {
  graph::Bindings examples;
  graph::Bindings emptiest;
  for (const auto& [name, symbol] : symbols_) {
    examples[name] = symbol.example;
    emptiest[name] = symbol.min == 0 ? 0 : symbol.example;
  }
  const auto fails = [](const graph::Guard& guard, const graph::Bindings& bindings) {
    const Result<int64_t> value = catching([&] { return guard.condition.evaluate(bindings); });
    return !guard.condition.is_from_data() && (!value.ok() || *value == 0);
  };
  bool has_excluded = false;
  for (auto& [name, symbol] : symbols_) {
    if (symbol.min != 0) continue;
    graph::Bindings alone = examples;
    alone[name] = 0;
    if (std::ranges::none_of(guards,
                             [&](const graph::Guard& guard) { return fails(guard, alone) && fails(guard, emptiest); }))
      continue;
    symbol.min = 1;
    has_excluded = true;
  }
  return has_excluded;
}

graph::Shape Symbols::shape(const TensorMeta& meta) {
  graph::Shape result;
  result.reserve(meta.sizes.size());
  for (const SavedSize& saved : meta.sizes) {
    const Size& length = result.emplace_back(size(saved));
    XG_REQUIRE(length.is_from_data() || length.example() >= 0, "a tensor has a negative size");
  }
  return result;
}

void Symbols::check_integer_input(graph::Value value, const std::string& name) {
  const graph::Builder b(*graph_);
  const SavedSize& saved = program_.graph.integers.at(name);
  if (!define(saved, value)) {
    const Size tied = size(saved);
    return b.check(b.binary(graph::Fn::kEqual, value, b.size_value(tied)), cat(name, " must equal ", tied.text()));
  }
  const Range range = range_of(parse_line(saved.expression).value_or(Line()).symbol);
  const graph::Value clamped =
      b.binary(graph::Fn::kMinimum, b.binary(graph::Fn::kMaximum, value, b.integer(range.min)), b.integer(range.max));
  b.check(b.binary(graph::Fn::kEqual, value, clamped), cat(name, " must be from ", range.min, " to ", range.max));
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

void Symbols::add_guards() {
  const Scope scope{[&](const std::string& name) { return symbol(name); },
                    [&](const LeafPath& path, int64_t axis) { return argument_size(path, axis); }};
  for (const std::string& guard : program_.guards) {
    // How the example lay in memory changes no value.
    if (guard.find(".stride()") != std::string::npos || guard.find(".storage_offset()") != std::string::npos) continue;
    try {
      graph_->require(parse_expression(guard, scope), readable(guard));
    } catch (const Error& error) {
      fail(error.code(), "the export is only valid if ", guard.substr(0, 300),
           ", which cannot be checked: ", error.what());
    }
  }
}

}  // namespace xg::importers::pt2
