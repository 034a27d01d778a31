#include "graph/compose/control.h"

#include <algorithm>

#include "base/limits.h"
#include "graph/compose/movement.h"
#include "importers/onnx/ops/table.h"

namespace xg::importers::onnx {
namespace {

constexpr int64_t kMostStepsWrittenOut = 4;  // Unless sequences leave no choice.

Values tensors_of(const Data& data) {
  Values values;
  for (const Datum& datum : data) {
    if (datum.kind != Datum::Kind::kTensor)
      refuse("only tensors can pass through a branch or loop that is decided at run time");
    values.push_back(datum.value);
  }
  return values;
}

Data typed_as(const Values& values, const Data& models) {
  Data data;
  for (size_t i = 0; i < values.size(); ++i) data.push_back(typed(values[i], models.at(i).type));
  return data;
}

Data inputs_between(Call& c, size_t first, size_t end) {
  Data data;
  for (size_t input = first; input < end; ++input) data.push_back(c.datum(input));
  return data;
}

Data conditional(Call& c) {
  const Value condition = c.scalar_at(0);
  const StoredGraph* graphs[] = {&c["else_branch"].graph(), &c["then_branch"].graph()};
  const std::optional<Shape> known = c.context().symbolic.known(condition);
  if (known && is_static(*known)) return c.run(*graphs[known->front() != 0 ? 1 : 0], {});
  Data types;
  const auto run = [&](int taken) { return tensors_of(types = c.run(*graphs[taken], {})); };
  const Result<Values> results =
      catching([&] { return branch(c, condition, [&] { return run(1); }, [&] { return run(0); }); });
  if (results.ok() || !known) return typed_as(or_throw(results), types);
  // PyTorch's squeeze becomes a test of a size, with branches that differ in rank. Only one of them can be kept.
  const Size& test = known->front();
  const bool holds = !test.is_from_data() && test.example() != 0;
  c.graph().require(holds ? test : 1 - test, cat("only one branch of an If could be lowered, which needs ", test.text(),
                                                 holds ? " to be 1" : " to be 0"));
  return c.run(*graphs[holds ? 1 : 0], {});
}

// The body's outputs are its condition, what it carries, and a row of each further result.
Data run_body(Call& c, Value index, const Data& carried) {
  Data inputs = {typed(index), typed(c.scalar(1, DType::kBool))};
  inputs.insert(inputs.end(), carried.begin(), carried.end());
  Data outputs = c.run(c["body"].graph(), inputs);
  XG_REQUIRE(outputs.size() > carried.size(), "its body has too few outputs");
  return outputs;
}

// Nothing unless the count of iterations is small and known.
std::optional<Data> written_out_loop(Call& c, Data carried) {
  const bool has_sequence = std::ranges::any_of(carried, [](const Datum& d) { return d.kind != Datum::Kind::kTensor; });
  const int64_t count = c.has(0) ? c.fixed(c.scalar_at(0)).value_or(Dims{-1})[0] : -1;
  if (!has_sequence && (count < 1 || count > kMostStepsWrittenOut)) return std::nullopt;
  if (count < 0 || count > kMaxUnrolledSteps)
    refuse("a loop that carries a sequence needs a fixed count of up to ", kMaxUnrolledSteps);
  if (c.has(1) && c.fixed(c.scalar_at(1)) != Dims{1}) return std::nullopt;
  std::vector<Data> rows;
  for (int64_t i = 0; i < count; ++i) {
    const Data outputs = run_body(c, c.integer(i), carried);
    if (c.has(1) && c.fixed(tensors_of({outputs[0]})[0]) != Dims{1}) return std::nullopt;
    std::copy_n(outputs.begin() + 1, carried.size(), carried.begin());
    rows.resize(outputs.size() - 1 - carried.size());
    for (size_t j = 0; j < rows.size(); ++j) rows[j].push_back(outputs[1 + carried.size() + j]);
  }
  for (const Data& each : rows) carried.push_back(typed(stack(c, tensors_of(each), 0), each[0].type));
  return carried;
}

Data general_loop(Call& c) {
  const Data initial = inputs_between(c, 2, c.input_count());
  c["body"].graph();
  if (std::optional<Data> results = written_out_loop(c, initial)) return *results;
  Data types;
  const auto body = [&](Value index, const Values& carried) {
    types = run_body(c, index, typed_as(carried, initial));
    const Values outputs = tensors_of(types);
    const auto rows = outputs.begin() + 1 + std::ssize(carried);
    types.erase(types.begin());
    // ONNX Runtime heeds the body's condition even where the loop has none, and exporters rely on it.
    return Iteration{{outputs.begin() + 1, rows}, {rows, outputs.end()}, c.reshape(outputs[0], {})};
  };
  const Values results =
      loop(c, c.has(0) ? c.scalar_at(0) : nullptr, c.has(1) ? c.scalar_at(1) : nullptr, tensors_of(initial), body);
  return typed_as(results, types);
}

int64_t setting_at(Call& c, std::string_view name, size_t index) {
  const Dims all = c[name].integers();
  return index < all.size() ? all[index] : 0;
}

// `inputs` are the initial states, and then what is scanned.
Data scan_over(Call& c, const Data& inputs, std::string_view directions) {
  const auto scanned = static_cast<size_t>(c["num_scan_inputs"].count());
  XG_REQUIRE(scanned <= inputs.size(), "it has too few inputs");
  const size_t states = inputs.size() - scanned;
  Values values = tensors_of(inputs);
  for (size_t i = 0; i < scanned; ++i) {
    Value& x = values[states + i];
    x = c.move_axis(x, wrap_axis(setting_at(c, "scan_input_axes", i), x->rank()), 0);
    if (setting_at(c, directions, i) != 0) x = c.flip(x, 0);
    c.graph().unify(x->shape[0], values[states]->shape[0], "the lengths of what is scanned");
  }
  Data types;
  const auto body = [&](Value index, Values arguments) {
    for (size_t i = states; i < values.size(); ++i) arguments.push_back(row_at(c, values[i], 0, index));
    const Values outputs = tensors_of(types = c.run(c["body"].graph(), typed_as(arguments, inputs)));
    XG_REQUIRE(outputs.size() >= states, "its body has too few outputs");
    const auto rows = outputs.begin() + static_cast<ptrdiff_t>(states);
    return Iteration{{outputs.begin(), rows}, {rows, outputs.end()}};
  };
  Values results =
      scan(c, values[states]->shape[0], {values.begin(), values.begin() + static_cast<ptrdiff_t>(states)}, body);
  c.ignore({"scan_output_directions", "scan_output_axes"});
  for (size_t i = 0; states + i < results.size(); ++i) {
    Value& y = results[states + i];
    if (setting_at(c, "scan_output_directions", i) != 0) y = c.flip(y, 0);
    y = c.move_axis(y, 0, wrap_axis(setting_at(c, "scan_output_axes", i), y->rank()));
  }
  return typed_as(results, types);
}

Data general_scan(Call& c) {
  if (c.opset() >= 9) return scan_over(c, inputs_between(c, 0, c.input_count()), "scan_input_directions");
  // Opset 8 has a batch axis before all others.
  const Data batches = inputs_between(c, 1, c.input_count());
  Data types;
  const Values results = scan(c, c.at(1)->shape.at(0), {}, [&](Value index, const Values&) {
    Values own = tensors_of(batches);
    for (Value& x : own) x = row_at(c, x, 0, index);
    return Iteration{{}, tensors_of(types = scan_over(c, typed_as(own, batches), "directions"))};
  });
  return typed_as(results, types);
}

constexpr Row kControlRows[] = {
    {"If", conditional},
    {"Loop", general_loop},
    {"Scan", general_scan},
};

}  // namespace

Family control_family() { return {"Branches and loops", kControlRows}; }

}  // namespace xg::importers::onnx
