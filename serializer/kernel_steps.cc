#include "serializer/kernel_steps.h"

#include <algorithm>

#include "base/error.h"
#include "graph/caches.h"
#include "graph/quantized.h"
#include "serializer/map_compiler.h"
#include "serializer/method_writer.h"
#include "serializer/scheduler.h"

namespace xg::serializer {
namespace {

using namespace graph;

// The widening of a narrow cache is implicit.
Values attention_inputs(Value node) {
  Values inputs = node->inputs;
  const StoredRows keys = stored_rows(inputs[1]);
  const StoredRows values = stored_rows(inputs[2]);
  if ((keys.scales == nullptr) != (values.scales == nullptr)) return inputs;
  inputs[1] = keys.data;
  inputs[2] = values.data;
  if (keys.scales != nullptr) inputs.insert(inputs.end(), {keys.scales, values.scales});
  return inputs;
}

// One overload for each op that has a kernel. Each adds its steps, and returns where the result lies.
class Kernels {
 public:
  Kernels(MethodWriter& method, Value node, bool in_place) : m_(method), node_(node), in_place_(in_place) {}

  View add(const Concat& op) {
    const View joined = result();
    Size start = 0;
    for (const Value part : node_->inputs) {
      m_.copy(m_.view_of(part), joined.sliced({op.axis, start, part->shape[op.axis]}));
      start = start + part->shape[op.axis];
    }
    return joined;
  }

  View add(const Pad& op) {
    const View padded = result();
    View inside = padded;
    for (int axis = 0; axis < node_->rank(); ++axis) {
      const Size length = node_->input(0)->shape[axis];
      for (const Slice& margin : {Slice{axis, 0, op.before[axis]}, {axis, op.before[axis] + length, op.after[axis]}}) {
        const View filled = inside.sliced(margin);
        if (margin.length != 0) m_.copy(operand(1).broadcast(filled.shape), filled);
      }
      inside = inside.sliced({axis, op.before[axis], length});
    }
    m_.copy(operand(0), inside);
    return padded;
  }

  View add(const Gather& op) {
    const View table = operand(0);
    View data = table.sliced({op.axis, 0, 1}).broadcast(node_->shape);
    data.strides[op.axis] = 0;
    data.shape.push_back(table.shape[op.axis]);
    data.strides.push_back(table.strides[op.axis]);
    const View picked = result();
    m_.add_step(fb::GatherT(), {data, operand(1).broadcast(node_->shape)}, {picked});
    return picked;
  }

  View add(const Scatter& op) {
    const View target = in_place_ ? operand(0) : m_.allocate(node_->dtype, node_->shape);
    if (!in_place_) m_.copy(operand(0), target);
    Shape written = node_->shape;
    written[op.axis] = node_->input(1)->shape[op.axis];
    fb::ScatterT work;
    work.mode = static_cast<fb::ScatterMode>(op.mode);
    m_.add_step(
        work, {operand(1).broadcast(written).with_last({op.axis}), operand(2).broadcast(written).with_last({op.axis})},
        {target.with_last({op.axis})});
    return target;
  }

  View add(const Linear& /*op*/) {
    const Builder& b = m_.builder();
    const QuantizedWeight weight = quantized_weight(node_->input(1)).value();
    const Shape blocks = {weight.channels(), weight.groups};
    const auto for_each_block = [&](Value parameter) {
      return weight.granularity == QuantizedWeight::Granularity::kTensor ? b.broadcast(b.reshape(parameter, {}), blocks)
                                                                         : parameter;
    };
    // The kernel's weights are signed, so unsigned ones move down, with their zero points.
    const bool is_unsigned_int4 = weight.range.min >= 0 && weight.range.max <= 15 && !weight.fits_int4();
    const double down = is_unsigned_int4 ? 8 : weight.range.dtype == DType::kU8 ? 128 : 0;
    const auto moved = [&](Value value) { return b.binary(Fn::kSubtract, b.cast(value, DType::kF32), down); };
    Value integers = down == 0 ? weight.integers : b.cast(moved(weight.integers), DType::kI8);
    if (weight.fits_int4() || is_unsigned_int4) integers = b.make(PackInt4{}, {integers});

    const Size rows = element_count({node_->shape.begin(), node_->shape.end() - 1});
    std::vector<View> inputs = {matrix(0, {rows, node_->input(1)->shape[1]}), m_.view_of(integers),
                                m_.view_of(for_each_block(weight.scales))};
    fb::QuantizedMatmulT work;
    work.has_zero_point = down != 0 || !weight.is_symmetric();
    if (work.has_zero_point) inputs.push_back(m_.view_of(for_each_block(moved(weight.zero_points))));
    if (node_->inputs.size() == 3) inputs.push_back(operand(2));
    const View product = m_.allocate(DType::kF32, {rows, weight.channels()});
    m_.add_step(work, inputs, {product});
    return View::dense(product.buffer, node_->shape);
  }

  View add(const MatMul& /*op*/) {
    const int rank = node_->rank();
    const auto lines = [&](const View& matrices) {
      Shape shape = node_->shape;
      std::copy(matrices.shape.end() - 2, matrices.shape.end(), shape.end() - 2);
      return matrices.broadcast(shape);
    };
    const View product = result();
    m_.add_step(fb::DoubleProductT(), {lines(operand(0)), lines(operand(1).with_last({rank - 2}))}, {product});
    return product;
  }

  // A product for each group and each line of the result, which reads the windows where they lie.
  View add(const Conv& op) {
    const auto& [size, stride, dilation, before, after] = op.window;
    const Size depth = node_->input(1)->shape[3];
    const Size outputs = floor_divide(node_->shape[3], op.groups);
    const Shape& out = node_->shape;

    View windows = operand(0);
    const Shape pixel = windows.strides;
    windows.shape = {op.groups, out[0], out[1], out[2], size[0], size[1], depth};
    windows.strides = {
        pixel[3] * depth,       pixel[0], pixel[1] * stride[0], pixel[2] * stride[1], pixel[1] * dilation[0],
        pixel[2] * dilation[1], pixel[3]};
    View filters = operand(1);
    filters.shape = {op.groups, out[0], out[1], outputs, size[0], size[1], depth};
    filters.strides.insert(filters.strides.begin(), {filters.strides[0] * outputs, 0, 0});

    const View image = result();
    View lines = image;
    lines.shape = {op.groups, out[0], out[1], out[2], outputs};
    lines.strides.insert(lines.strides.begin(), image.strides[3] * outputs);
    m_.add_step(fb::DoubleProductT(), {windows, filters}, {lines});
    return image;
  }

  View add(const Resample& /*op*/) {
    const std::vector<View> inputs = {operand(0), dense(1), dense(2)};
    const View resampled = result();
    m_.add_step(fb::ResampleT(), inputs, {resampled});
    return resampled;
  }

  View add(const Reduce& op) {
    const View reduced = result();
    View kept = reduced.with_last(op.axes);
    kept.shape.resize(kept.shape.size() - op.axes.size());
    kept.strides.resize(kept.shape.size());
    fb::ReduceT work;
    work.op = static_cast<fb::ReduceOp>(op.op);
    m_.add_step(work, {operand(0).with_last(op.axes)}, {kept});
    return reduced;
  }

  View add(const Scan& op) {
    fb::ScanT work;
    work.op = static_cast<fb::ReduceOp>(op.op);
    return along_axis(work, op.axis);
  }

  View add(const Sort& op) {
    fb::SortT work;
    work.descending = op.descending;
    return along_axis(work, op.axis);
  }

  View add(const Normalize& op) {
    fb::NormalizeT work;
    work.op = static_cast<fb::NormalizeOp>(op.op);
    work.epsilon = op.epsilon;
    return along_axis(work, op.axis);
  }

  View add(const Attention& op) {
    std::vector<View> inputs;
    for (const Value input : attention_inputs(node_)) inputs.push_back(m_.view_of(input));
    if (node_->inputs.size() == 4) {
      inputs[3] = inputs[3].broadcast({node_->shape[0], node_->shape[1], node_->shape[2], inputs[1].shape[2]});
    }
    fb::AttentionT work;
    work.soft_cap = op.soft_cap;
    work.sinks = op.sinks;
    work.is_narrow = attention_inputs(node_) != node_->inputs;
    work.scale = op.scale;
    work.causal = op.causal;
    work.hidden_rows_are_nan = op.hidden_rows_are_nan;
    work.mask_replaces = op.mask_replaces;
    const View mixed = result();
    m_.add_step(work, inputs, {mixed});
    return mixed;
  }

  View add(const Rope& op) {
    fb::RopeT work;
    work.interleaved = op.interleaved;
    const View rotated = result();
    m_.add_step(work, {operand(0), operand(1).broadcast(node_->shape), operand(2).broadcast(node_->shape)}, {rotated});
    return rotated;
  }

  View add(const Recurrent& op) {
    std::vector<View> inputs = {operand(0).strides[2] == 1 ? operand(0) : dense(0), dense(1), operand(2)};
    if (node_->inputs.size() == 4) inputs.push_back(dense(3));
    fb::RecurrentT work;
    work.cell = static_cast<fb::Cell>(op.cell);
    const View states = m_.allocate(node_->dtype, node_->shape);
    m_.add_step(work, inputs, {states});
    return states;
  }

  View add(const Fourier& op) {
    const View parts = m_.allocate(node_->dtype, node_->shape);
    const auto part = [&](int index) {
      return View{parts.buffer,
                  {parts.shape.begin() + 1, parts.shape.end()},
                  {parts.strides.begin() + 1, parts.strides.end()},
                  parts.strides[0] * index};
    };
    fb::FourierT work;
    work.is_inverse = op.is_inverse;
    m_.add_step(work, {operand(0), operand(1)}, {part(0), part(1)});
    return parts;
  }

  View add(const Measure& op) {
    fb::MeasureT work;
    work.symbols = m_.sizes().measured_symbols(op);
    m_.add_step(work, {operand(0)}, {});
    return operand(0);
  }

  View add(const Branch& op) {
    fb::BranchT work;
    work.if_true = write_body(m_, *op.bodies[0]);
    work.if_false = write_body(m_, *op.bodies[1]);
    return holding(std::move(work));
  }

  View add(const Loop& op) {
    fb::LoopT work;
    work.body = write_body(m_, *op.bodies[0]);
    work.carried = static_cast<uint32_t>(op.carried);
    return holding(std::move(work));
  }

  View add(const Custom& op) {
    fb::CustomT work;
    work.name = op.name;
    work.arguments = op.arguments;
    for (const DType dtype : op.dtypes) work.dtypes.push_back(static_cast<fb::DType>(dtype));
    work.ranks.assign(op.ranks.begin(), op.ranks.end());
    return holding(std::move(work));
  }

  View add(const ResultOf& op) {
    fb::ResultOfT work;
    work.step = m_.step_of(node_->input(0));
    work.index = static_cast<uint32_t>(op.index);
    const View copy = m_.allocate(node_->dtype, node_->shape);
    m_.add_step(work, {}, {copy});
    return copy;
  }

 private:
  template <typename Work>
  View holding(Work work) {
    std::vector<View> inputs;
    for (size_t i = 0; i < node_->inputs.size(); ++i) inputs.push_back(dense(i));
    const View shapes = m_.allocate(node_->dtype, node_->shape);
    m_.add_step(std::move(work), inputs, {shapes});
    return shapes;
  }

  View operand(size_t index) { return m_.view_of(node_->input(index)); }
  View result() { return m_.allocate_result(node_); }

  View dense(size_t index) { return m_.dense_view_of(node_->input(index)); }

  View matrix(size_t index, const Shape& shape) {
    const std::optional<View> flat = operand(index).reshaped(shape);
    return flat ? *flat : View::dense(dense(index).buffer, shape);
  }

  template <typename Work>
  View along_axis(const Work& work, int axis) {
    std::vector<View> inputs = {operand(0).with_last({axis})};
    for (size_t i = 1; i < node_->inputs.size(); ++i) inputs.push_back(operand(i));
    const View view = result();
    m_.add_step(work, inputs, {view.with_last({axis})});
    return view;
  }

  MethodWriter& m_;
  Value node_;
  bool in_place_;
};

template <typename Op>
concept HasKernel = requires(Kernels kernels, const Op& op) { kernels.add(op); };

void add_map_step(MethodWriter& method, const Task& task) {
  MapCode code = compile_map(task.fused, method.sizes());
  std::vector<View> inputs;
  for (const Value input : code.inputs) inputs.push_back(method.view_of(input).broadcast(task.node->shape));
  const View result = method.allocate_result(task.node);
  method.add_step(std::move(code.map), inputs, {result});
  method.complete(task.node, result);
}

}  // namespace

std::optional<Values> kernel_inputs(Value node) {
  if (node->is<Attention>()) return attention_inputs(node);
  Values inputs = node->inputs;
  if (node->is<Linear>()) {
    if (!quantized_weight(inputs[1])) return std::nullopt;
    inputs.erase(inputs.begin() + 1);
  }
  if ((node->is<MatMul>() || node->is<Conv>()) && node->dtype != DType::kF64) return std::nullopt;
  if (node->is<Conv>() && (inputs.size() > 2 || node->as<Conv>()->window.is_padded())) return std::nullopt;
  const bool has_kernel = std::visit([]<typename T>(const T&) { return HasKernel<T>; }, node->op);
  return has_kernel || node->is<Check>() ? std::optional(inputs) : std::nullopt;
}

void add_kernel_steps(MethodWriter& method, const Task& task, bool in_place) {
  std::vector<const Origin*> origins = {task.node->origin};
  for (const Value node : task.fused) {
    if (std::ranges::count(origins, node->origin) == 0) origins.push_back(node->origin);
  }
  method.begin(origins, task.reason);
  if (task.kind == Task::Kind::kMap) return add_map_step(method, task);
  std::visit(
      [&]<typename T>(const T& op) {
        if constexpr (HasKernel<T>) {
          method.complete(task.node, Kernels(method, task.node, in_place).add(op));
        } else if constexpr (std::is_same_v<T, Check>) {
          fb::CheckT work;
          work.message = op.message;
          method.add_step(work, {method.view_of(task.node->input(0))}, {});
        }
      },
      task.node->op);
}

}  // namespace xg::serializer
