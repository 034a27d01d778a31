#include "runtime/delegate/stand_ins.h"

#include <algorithm>
#include <functional>

#include "runtime/kernels/kernels.h"
#include "runtime/kernels/long_product.h"
#include "runtime/model/operands.h"
#include "runtime/parts.h"
#include "schema/require.h"
#include "schema/xnn/xnn_graph_generated.h"

namespace xg::runtime {
namespace {

using xnn::Family;

// XNNPACK adds a mean's terms one after another. Up to here that errs by 3e-5 at the very most.
constexpr int64_t kLongestPlainMean = 1024;
constexpr int64_t kLongestIntegerMean = INT32_MAX / UINT8_MAX;

// Runs a kernel on other views of the node's operands, and then applies the node's bounds.
class ViewedKernel final : public Step {
 public:
  // Changes the views of the inputs, and of the output, which comes last.
  using Change = std::function<void(std::span<TensorView> views)>;

  ViewedKernel(std::unique_ptr<Step> kernel, const xnn::Node& node, Change change)
      : kernel_(std::move(kernel)), node_(node), change_(std::move(change)) {}

  Result<size_t> resize(const StepContext& context) override { return kernel_->resize(viewed(context)); }

  Status run(const StepContext& context) override {
    XG_TRY(kernel_->run(viewed(context)));
    if (!node_.is_bounded()) return {};
    const TensorView& output = context.outputs[0];
    for (float& value : std::span(output.as<float>(), output.elements()))
      value = std::clamp(value, node_.min, node_.max);
    return {};
  }

 private:
  StepContext viewed(StepContext context) {
    views_.assign(context.inputs.begin(), context.inputs.end());
    views_.push_back(context.outputs[0]);
    change_(views_);
    context.inputs = std::span(views_).first(context.inputs.size());
    context.outputs = std::span(views_).last(1);
    return context;
  }

  std::unique_ptr<Step> kernel_;
  const xnn::Node& node_;
  Change change_;
  std::vector<TensorView> views_;
};

// The mean of each of `down` x `across` windows of images [..., H, W, C].
std::unique_ptr<Step> make_window_mean(const xnn::Node& node, const std::array<xnn::Window, 2>& windows) {
  return std::make_unique<ViewedKernel>(make_mean(), node, [windows](std::span<TensorView> views) {
    const auto& [down, across] = windows;
    TensorView& input = views[0];
    const int64_t height = input.sizes[input.rank - 3];
    const int64_t width = input.sizes[input.rank - 2];
    const int64_t channels = input.sizes[input.rank - 1];
    const int64_t line = width * channels;
    input.sizes = {input.elements() / (height * line),
                   (height - down.size) / down.stride + 1,
                   (width - across.size) / across.stride + 1,
                   channels,
                   down.size,
                   across.size};
    input.strides = {height * line, down.stride * line, across.stride * channels, 1, line, channels};
    input.rank = 6;
    std::byte* results = views[1].data;
    views[1] = dense_view(DType::kF32, input.shape().first(4));
    views[1].data = results;
  });
}

std::unique_ptr<Step> make_product(const xnn::Node& node) {
  const bool is_transposed = (node.family == Family::kMatmul) == ((node.flags & xnn::kTransposeWeights) != 0);
  return std::make_unique<ViewedKernel>(make_long_product(), node, [is_transposed](std::span<TensorView> views) {
    TensorView& second = views[1];
    if (is_transposed) {
      std::swap(second.sizes[second.rank - 1], second.sizes[second.rank - 2]);
      std::swap(second.strides[second.rank - 1], second.strides[second.rank - 2]);
    }
  });
}

}  // namespace

Result<std::unique_ptr<Step>> make_stand_in(const xnn::CheckedGraph& graph, const Unit& unit,
                                            std::span<const xnn::Shape> shapes) {
  const xnn::Node& node = unit.nodes[0];
  const xnn::Shape& input = shapes[node.inputs[0]];
  const auto is_float = [&](uint32_t value) { return graph.values[value].datatype == xnn::XNNDatatype::fp32; };
  const bool takes_floats = std::all_of(unit.operands.begin(), unit.operands.end(), is_float);
  const int64_t pixels = input.from_end(2) * input.from_end(1);
  XG_TRY(unsupported_unless(node.family != Family::kMean || size_of(graph.input(node, 0).argument_type()) > 1 ||
                                pixels <= kLongestIntegerMean,
                            "the sum of ", pixels, " quantized pixels could overflow"));
  if (constexpr bool kHasFloats = is_built("f32"); !kHasFloats || !takes_floats) return std::unique_ptr<Step>();
  // XNNPACK's gives 0 for a probability that is denormal, and its logarithm is then infinite.
  if (kIsBuilt<Family::kSoftmax> && node.family == Family::kSoftmax) return make_softmax();
  // XNNPACK blends as a + (b - a) * share, which makes NaN of an infinite pixel.
  if (kIsBuilt<Family::kResize> && node.family == Family::kResize)
    return make_bilinear_resize((node.flags & xnn::kAlignCorners) != 0);
  if (kIsBuilt<Family::kMean> && node.family == Family::kMean && pixels > kLongestPlainMean) {
    return make_window_mean(node, {{{.size = input.from_end(2)}, {.size = input.from_end(1)}}});
  }
  if (kIsBuilt<Family::kPool> && node.kind == xnn::XNodeUnion::XNNAvgPooling2d) {
    const std::array<xnn::Window, 2> windows = windows_of(node);
    // XNNPACK would visit all the padding of a lone window, and some models give it one of a million pixels.
    if (const xnn::Shape& output = shapes[node.output];
        output.from_end(2) * output.from_end(1) == 1 && (windows[0].is_padded() || windows[1].is_padded())) {
      const auto inside = [](const xnn::Window& window, int64_t length) {
        return xnn::Window{.size = std::min(window.size - window.before, length), .stride = length};
      };
      const std::array trimmed = {inside(windows[0], input.from_end(2)), inside(windows[1], input.from_end(1))};
      if (trimmed[0].size > 0 && trimmed[1].size > 0) return make_window_mean(node, trimmed);
    }
    const bool is_padded = windows[0].is_padded() || windows[1].is_padded();
    if (windows[0].size * windows[1].size > kLongestPlainMean && !is_padded) return make_window_mean(node, windows);
  }
  constexpr bool kHasProducts = is_built("f32-product");
  const bool is_product = kHasProducts && (node.family == Family::kMatmul || node.family == Family::kFullyConnected);
  const int64_t terms = input.from_end(0);
  return is_product && (terms == 0 || terms > kLongestPlainProduct) ? make_product(node) : nullptr;
}

}  // namespace xg::runtime
