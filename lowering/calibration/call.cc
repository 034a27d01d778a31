#include "lowering/calibration/call.h"

#include <algorithm>
#include <optional>
#include <random>

#include "base/error.h"

namespace xg::lowering {
namespace {

using Ports = std::span<const runtime::PortInfo>;

[[noreturn]] void mismatch(Ports inputs, const std::string& problem) {
  std::vector<std::string> wanted;
  for (const runtime::PortInfo& input : inputs) wanted.push_back(cat(input.name, ": ", type_text(input)));
  fail(Code::kInvalidArgument, problem, "; the model takes ", inputs.size(), inputs.size() == 1 ? " input" : " inputs",
       " (", join(wanted, ", "), ")");
}

size_t position_of(Ports inputs, const std::string& name) {
  const auto named = std::ranges::find(inputs, name, &runtime::PortInfo::name);
  if (named != inputs.end()) return named - inputs.begin();
  for (size_t index = 0; index < inputs.size(); ++index) {
    if (name == cat("arr_", index)) return index;
  }
  mismatch(inputs, cat("no input is called '", name, "'"));
}

}  // namespace

Inputs bind_call(Ports inputs, std::vector<formats::Array> arrays, const Notify& notify) {
  if (arrays.size() > inputs.size()) mismatch(inputs, cat("too many arrays (", arrays.size(), ")"));
  std::vector<std::optional<formats::Array>> given(inputs.size());
  for (formats::Array& array : arrays) {
    const size_t index = position_of(inputs, array.name);
    if (given[index]) mismatch(inputs, cat("input '", inputs[index].name, "' is given twice"));
    given[index] = std::move(array);
  }

  Inputs call;
  for (size_t index = 0; index < inputs.size(); ++index) {
    const runtime::PortInfo& input = inputs[index];
    if (!given[index]) mismatch(inputs, cat("input '", input.name, "' is missing"));
    formats::Array& array = call.emplace_back(std::move(*given[index]));
    array.name = input.name;
    if (array.dtype == input.dtype) continue;
    const std::string label = cat("input '", input.name, "'");
    const DType original = array.dtype;
    array = within(label, [&] { return formats::convert(array, input.dtype); });
    notify(cat(label, " was converted from ", name_of(original), " to ", name_of(input.dtype)));
  }
  return call;
}

Inputs example_call(Ports inputs, int64_t integer) {
  std::minstd_rand random;
  Inputs call;
  for (const runtime::PortInfo& input : inputs) {
    std::vector<int64_t> shape;
    for (const runtime::AxisInfo& axis : input.axes) shape.push_back(axis.example);
    formats::Array& array = call.emplace_back(formats::make_array(input.dtype, shape));
    array.name = input.name;
    const bool is_byte = input.dtype == DType::kI8 || input.dtype == DType::kU8;
    for (size_t i = 0, count = array.elements(); i < count; ++i) {
      if (is_float(input.dtype)) {
        formats::set_float(array, i, static_cast<double>(random()) / std::minstd_rand::max());
      } else {
        formats::set_integer(array, i, is_byte ? static_cast<int64_t>(random() % 128) : integer);
      }
    }
  }
  return call;
}

void set_inputs(runtime::Session& session, const Inputs& call) {
  for (size_t index = 0; index < call.size(); ++index) {
    or_throw(session.set_input(index, call[index].dtype, call[index].shape, call[index].data));
  }
}

std::vector<formats::Array> run_call(runtime::Session& session, const Inputs& call) {
  set_inputs(session, call);
  or_throw(session.run());
  std::vector<formats::Array> outputs;
  for (const runtime::PortInfo& port : session.method().outputs()) {
    const runtime::TensorView view = or_throw(session.output(outputs.size()));
    outputs.push_back({.name = port.name,
                       .dtype = view.dtype,
                       .shape = {view.shape().begin(), view.shape().end()},
                       .data = {view.data, view.data + view.elements() * size_of(view.dtype)}});
  }
  return outputs;
}

std::string type_text(const runtime::PortInfo& port) {
  std::vector<std::string> axes;
  for (const runtime::AxisInfo& axis : port.axes) axes.push_back(axis.text);
  return cat(name_of(port.dtype), '[', join(axes, ", "), ']');
}

}  // namespace xg::lowering
