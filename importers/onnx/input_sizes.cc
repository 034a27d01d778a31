#include "importers/onnx/input_sizes.h"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <set>

#include "base/error.h"
#include "base/limits.h"

namespace xg::importers::onnx {
namespace {

constexpr int64_t kGuessedLength = 32;
constexpr size_t kMostTriedGuards = 20'000'000;

std::optional<int64_t> whole_number(std::string_view text) {
  int64_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc() && end == text.data() + text.size() && number >= 0 ? std::optional(number) : std::nullopt;
}

// A symbol's name becomes part of expressions, so it may not look like one.
std::string symbol_name(std::string_view text) {
  std::string name(text);
  std::ranges::replace_if(name, [](unsigned char letter) { return std::isalnum(letter) == 0; }, '_');
  return name.empty() || std::isdigit(static_cast<unsigned char>(name[0])) != 0 ? '_' + name : name;
}

bool is_placeholder(std::string_view name) { return name.empty() || name == "?" || name == "None" || name == "-1"; }

// Whether the graph appends to this axis of an input, as to a cache of keys, which then may well be empty.
bool is_appended_to(const StoredGraph& graph, std::string_view input, int64_t axis, int64_t rank) {
  return std::ranges::any_of(graph.nodes, [&](const StoredNode& node) {
    const auto place = std::ranges::find(node.inputs, input) - node.inputs.begin();
    const bool is_past = place >= 3 && place < std::ssize(node.inputs) && node.op.ends_with("Attention");
    if (is_past && rank >= 4 && axis == rank - 2) return true;
    return std::ranges::any_of(node.attributes, [&](const Attribute& attribute) {
      if (attribute.graph != nullptr) return is_appended_to(*attribute.graph, input, axis, rank);
      return place + 1 < std::ssize(node.inputs) && node.op == "Concat" &&
             (attribute.integers == Dims{axis} || attribute.integers == Dims{axis - rank});
    });
  });
}

// Small sizes first, then the round ones that models of images and sound are made for.
Dims example_candidates() {
  Dims candidates;
  for (int64_t size = 0; size <= 1100; ++size) candidates.push_back(size);
  for (int64_t size = 1104; size <= 1 << 16; size += 8) candidates.push_back(size);
  return candidates;
}

}  // namespace

InputSizes::InputSizes(const StoredGraph& graph, std::span<const std::string> given) {
  std::map<std::string, std::string_view> settings;
  for (const std::string& setting : given) {
    const size_t sign = setting.rfind('=');
    if (sign == std::string::npos) fail(Code::kInvalidArgument, "--size ", setting, " is not of the form NAME=SIZE");
    settings[setting.substr(0, sign)] = std::string_view(setting).substr(sign + 1);
  }
  std::set<std::string_view> weights;
  std::set<std::string> named;
  for (const StoredTensor& initializer : graph.initializers) weights.insert(initializer.name);
  for (const StoredPort& input : graph.inputs) {
    for (const Dimension& dimension : input.shape.value_or(std::vector<Dimension>())) named.emplace(dimension.name);
  }
  std::map<std::string, std::string> names;  // Two that differ only in their signs stay two.
  for (const StoredPort& input : graph.inputs) {
    if (weights.contains(input.name)) continue;
    if (!input.is_tensor) refuse("the input ", input.name, " is not a tensor");
    std::optional<std::vector<Dimension>> dimensions = input.shape;
    const auto whole = settings.find(std::string(input.name));
    if (whole != settings.end() && !named.contains(whole->first)) {
      dimensions.emplace();
      for (std::string_view rest = whole->second; !rest.empty();) {
        const std::string_view part = rest.substr(0, rest.find(','));
        dimensions->push_back({whole_number(part).value_or(-1), part});
        rest.remove_prefix(std::min(part.size() + 1, rest.size()));
      }
      settings.erase(whole);
    }
    if (!dimensions)
      refuse("the input ", input.name, " has no shape; give it one, as in --size ", input.name, "=1,length");
    const int64_t rank = std::ssize(*dimensions);
    if (dimensions->size() > kMaxRank) refuse("the input ", input.name, " has more than ", kMaxRank, " axes");
    std::vector<Extent>& shape = shapes_[input.name] = {};
    for (int64_t axis = 0; axis < rank; ++axis) {
      const auto& [size, text] = (*dimensions)[axis];
      shape.push_back({size});
      if (size >= 0) continue;
      const std::string written = is_placeholder(text) ? cat(input.name, '_', axis) : std::string(text);
      if (!names.contains(written)) {
        std::string name = symbol_name(written);
        while (symbols_.contains(name)) name += '_';
        symbols_[names[written] = name].example = axis == 0 && rank > 1 ? 1 : kGuessedLength;
      }
      shape.back().name = names[written];
      if (is_appended_to(graph, input.name, axis, rank)) symbols_[names[written]].lowest = 0;
    }
  }
  for (const auto& [name, range] : settings) set_range(names.contains(name) ? names[name] : name, range);
}

void InputSizes::set_range(const std::string& name, std::string_view range) {
  const auto found = symbols_.find(name);
  if (found == symbols_.end()) {
    std::vector<std::string> known;
    for (const auto& symbol : symbols_) known.push_back(symbol.first);
    fail(Code::kInvalidArgument, "--size names ", name, ", but the model's free sizes are ",
         known.empty() ? "none" : join(known, ", "));
  }
  const size_t dots = range.find("..");
  const std::string_view high = dots == std::string_view::npos ? range : range.substr(dots + 2);
  const std::optional<int64_t> lowest = whole_number(range.substr(0, dots));
  const std::optional<int64_t> highest = high.empty() ? INT64_MAX : whole_number(high);
  if (!lowest || !highest || *lowest > *highest) {
    fail(Code::kInvalidArgument, "--size ", name, '=', range, " gives neither a number nor a range such as 1..512");
  }
  found->second = {*lowest, *highest, std::clamp(found->second.example, *lowest, *highest)};
}

Shape InputSizes::shape(std::string_view input) const {
  Shape shape;
  for (const auto& [size, name] : shapes_.at(input)) {
    const Symbol* symbol = name.empty() ? nullptr : &symbols_.at(name);
    shape.push_back(symbol != nullptr ? Size::symbol(name, symbol->lowest, symbol->highest, symbol->example) : size);
  }
  return shape;
}

bool InputSizes::fit_examples(const std::vector<graph::Guard>& guards) {
  using Guards = std::vector<const graph::Guard*>;
  size_t tried = 0;
  const auto failing = [&](const graph::Bindings& sizes, size_t enough) {
    Guards failed;
    for (auto guard = guards.begin(); guard != guards.end() && failed.size() < enough; ++guard, ++tried) {
      if (guard->condition.is_from_data()) continue;
      const Result<int64_t> holds = catching([&] { return guard->condition.evaluate(sizes); });
      if (!holds.ok() || *holds == 0) failed.push_back(&*guard);
    }
    return failed;
  };
  graph::Bindings best;
  for (const auto& [name, symbol] : symbols_) best[name] = symbol.example;
  Guards failed = failing(best, SIZE_MAX);
  if (failed.empty()) return false;

  // Each round changes one symbol of a guard that fails, or all of them alike, so that fewer guards do.
  const auto improve = [&] {
    graph::SymbolSet involved;
    for (const graph::Guard* guard : failed) collect_symbols(guard->condition, involved);
    std::vector<std::vector<std::string>> moves(1);
    for (const auto& symbol : involved) {
      moves.push_back({symbol.first});
      if (best.at(symbol.first) != 1) moves[0].push_back(symbol.first);
    }
    const graph::Bindings start = best;
    const size_t before = failed.size();
    for (const int64_t size : example_candidates()) {
      for (const std::vector<std::string>& move : moves) {
        if (failed.empty() || tried > kMostTriedGuards) return failed.size() < before;
        graph::Bindings sizes = start;
        for (const std::string& name : move)
          sizes[name] = std::clamp(size, symbols_[name].lowest, symbols_[name].highest);
        if (Guards now = failing(sizes, failed.size()); now.size() < failed.size())
          std::tie(best, failed) = std::pair(sizes, now);
      }
    }
    return failed.size() < before;
  };
  while (!failed.empty()) {
    if (!improve()) refuse("no input sizes were found for which ", failed[0]->text, "; give them with --size");
  }
  for (auto& [name, symbol] : symbols_) symbol.example = best[name];
  return true;
}

}  // namespace xg::importers::onnx
