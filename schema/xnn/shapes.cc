#include "schema/xnn/shapes.h"

#include "base/checked.h"
#include "base/limits.h"
#include "schema/xnn/shape_rule.h"

namespace xg::xnn {
namespace {

// XNNPACK counts a tensor's bits in a size_t, and resizes images with float coordinates.
constexpr auto kMaxElements = static_cast<int64_t>(std::min<uint64_t>(kMaxTensorBytes, SIZE_MAX / 32));
constexpr int64_t kMaxResizedSide = (int64_t{1} << 24) - 1;

// Why a node cannot take its shapes, or null if it can.
using Objection = const char*;

Objection unless(bool condition, Objection objection) { return condition ? nullptr : objection; }

bool is_too_large(const Shape& shape) {
  Shape filled = shape;  // An empty tensor's other sizes still enter our arithmetic.
  for (size_t axis = 0; axis < shape.rank; ++axis) filled[axis] += shape[axis] == 0 ? 1 : 0;
  return checked_product(filled.span()).value_or(INT64_MAX) > kMaxElements;
}

bool broadcasts(const Shape& a, const Shape& b, size_t skipped) {
  for (size_t back = skipped; back < std::min(a.rank, b.rank); ++back) {
    if (a.from_end(back) != b.from_end(back) && a.from_end(back) != 1 && b.from_end(back) != 1) return false;
  }
  return true;
}

bool every_window_meets_input(const Window& window, int64_t size) {
  const int64_t last_start = (size + window.before + window.after - window.reach()) / window.stride * window.stride;
  if (last_start - window.before >= size) return false;
  for (int64_t start = -window.before; start < 0 && start + window.before <= last_start; start += window.stride) {
    const int64_t first_tap = ceil_div(-start, window.dilation);
    if (first_tap >= window.size || start + first_tap * window.dilation >= size) return false;
  }
  return true;
}

Objection check_windows(const CheckedGraph& graph, const Node& node, const Shape& image) {
  if (image.rank != 4 || image[1] == 0 || image[2] == 0)
    return "it needs an image [N, H, W, C] with at least one pixel";
  if (node.family == Family::kConvolution && image[3] != channels_of(graph, node).in)
    return "the channels differ from the filter's";
  for (size_t axis = 1; const Window& window : windows_of(node)) {
    const int64_t size = image[axis++];
    if (node.kind == XNodeUnion::XNNConvTranspose2d) {
      const int64_t out =
          (size - 1) * window.stride + window.adjustment + window.reach() - window.before - window.after;
      if (out < window.stride) return "the output would be smaller than the stride";
    } else if (size + window.before + window.after < window.reach()) {
      return "the image is smaller than the window";
    } else if (node.family == Family::kPool && !every_window_meets_input(window, size)) {
      return "a window would cover only padding";
    }
  }
  return nullptr;
}

Objection check_attention(const Node& node, std::span<const Shape> shapes) {
  const Shape& query = shapes[node.inputs[0]];
  const Shape& key = shapes[node.inputs[1]];
  const Shape& value = shapes[node.inputs[2]];
  if (query.rank < 3 || key.rank != value.rank || (key.rank != query.rank && key.rank + 1 != query.rank)) {
    return "their ranks do not fit";
  }
  bool agree = key.from_end(0) == query.from_end(0) && key.from_end(1) == value.from_end(1) &&
               shapes[node.inputs[3]] == Shape{1, {query.from_end(0)}} &&
               shapes[node.inputs[4]] == Shape{2, {query.from_end(1), key.from_end(1)}};
  for (size_t axis = 0; axis + 2 < key.rank; ++axis)
    agree = agree && key[axis] == query[axis] && value[axis] == query[axis];
  return unless(agree, "their sizes do not agree");
}

Objection check_slice(const SliceNode& slice, const Shape& input) {
  if (input.rank != slice.sizes()->size()) return "the rank is wrong";
  for (uint32_t axis = 0; axis < input.rank; ++axis) {
    if (int64_t{slice.offsets()->Get(axis)} + slice.sizes()->Get(axis) > input[axis])
      return "the slice runs past the end";
  }
  return nullptr;
}

Objection check_concatenate(const Node& node, std::span<const Shape> shapes) {
  const Shape& first = shapes[node.inputs[0]];
  const uint32_t axis = node.as<CatNode>().axis();
  if (axis >= first.rank) return "they lack the axis to join along";
  for (const uint32_t input : node.used_inputs()) {
    Shape other = shapes[input];
    other[axis] = first[axis];
    if (other != first) return "they differ on an axis that is not joined";
  }
  return nullptr;
}

Objection check_inputs(const CheckedGraph& graph, const Node& node, std::span<const Shape> shapes) {
  const Shape& first = shapes[node.inputs[0]];
  const Shape& second = shapes[node.inputs[node.input_count > 1 ? 1 : 0]];
  const bool transposed = (node.flags & kTransposeWeights) != 0;
  constexpr Objection kRank = "the rank is wrong";
  constexpr Objection kInner = "the inner sizes differ";
  switch (node.family) {
    case Family::kBinary:
      return unless(broadcasts(first, second, 0), "they do not broadcast");
    case Family::kConvert:
      return unless(graph.values[node.output].nonbatch_dims <= first.rank, kRank);
    case Family::kSoftmax:
      return unless(first.rank >= 1, kRank);
    case Family::kMean:
      return unless(first.rank >= 3, kRank);
    case Family::kTranspose:
      return unless(first.rank == node.as<TransposeNode>().perm()->size(), kRank);
    case Family::kPad:
      return unless(first.rank == node.as<PadNode>().pre_paddings()->size(), kRank);
    case Family::kResize:
      return unless(first.rank == 4 && std::max(first[1], first[2]) <= kMaxResizedSide, "it needs an image");
    case Family::kFullyConnected:
      if (first.rank < 1 || second.rank != 2) return kRank;
      if (node.input_count == 3 && shapes[node.inputs[2]].elements() != second[transposed ? 1 : 0])
        return "the bias does not fit";
      return unless(first.from_end(0) == second[transposed ? 0 : 1], kInner);
    case Family::kMatmul:
      if (first.rank < 2 || second.rank < 2) return kRank;
      if (!broadcasts(first, second, 2)) return "their batch axes do not broadcast";
      return unless(first.from_end(0) == second.from_end(transposed ? 0 : 1), kInner);
    case Family::kAttention:
      return check_attention(node, shapes);
    case Family::kConvolution:
    case Family::kPool:
      return check_windows(graph, node, first);
    case Family::kSlice:
      return check_slice(node.as<SliceNode>(), first);
    case Family::kConcatenate:
      return check_concatenate(node, shapes);
    default:
      return nullptr;
  }
}

Objection check_output(const Node& node, std::span<const Shape> shapes) {
  const Shape& out = shapes[node.output];
  if (is_too_large(out)) return "the result is too large";
  if (node.family == Family::kReshape) {
    return unless(out.elements() == shapes[node.inputs[0]].elements(), "the new shape has another number of elements");
  }
  // A node with an empty result is skipped, and a concatenation leaves out its empty inputs.
  if (out.elements() == 0 || node.family == Family::kConcatenate) return nullptr;
  if (node.family == Family::kMatmul) return nullptr;  // A kernel stands in.
  for (const uint32_t input : node.used_inputs()) {
    if (shapes[input].elements() == 0) return "an input is empty";
  }
  return nullptr;
}

}  // namespace

std::vector<Shape> declared_shapes(const CheckedGraph& graph) {
  std::vector<Shape> shapes;
  shapes.reserve(graph.values.size());
  for (const Value& value : graph.values) shapes.push_back(value.shape);
  return shapes;
}

Status infer_shapes(const CheckedGraph& graph, std::span<Shape> shapes) {
  for (const uint32_t index : graph.externals) {
    if (index != kNoId && graph.values[index].is_input() && is_too_large(shapes[index])) {
      return failure(Code::kInvalidArgument, "the shape ", shapes[index].span(), " is too large");
    }
  }
  for (const Node& node : graph.nodes) {
    Objection objection = check_inputs(graph, node, shapes);
    if (objection == nullptr) {
      shapes[node.output] = output_shape<Shape>(graph, node, shapes);
      if (node.index_output != kNoId) shapes[node.index_output] = shapes[node.output];
      objection = check_output(node, shapes);
    }
    if (objection == nullptr) continue;
    std::string list;
    for (const uint32_t input : node.used_inputs()) list += cat(list.empty() ? "" : ", ", shapes[input].span());
    return failure(Code::kInvalidArgument, describe(node), " cannot take ", list, ": ", objection);
  }
  return {};
}

double count_operations(const CheckedGraph& graph, const Node& node, std::span<const Shape> shapes) {
  const Shape& first = shapes[node.inputs[0]];
  const auto outputs = static_cast<double>(shapes[node.output].elements());
  if (node.family == Family::kFullyConnected || node.family == Family::kMatmul) {
    return 2 * outputs * static_cast<double>(first.from_end(0));
  }
  if (node.family != Family::kConvolution) return 0;
  const Shape& image = node.kind == XNodeUnion::XNNConvTranspose2d ? first : shapes[node.output];
  return 2 * static_cast<double>(image[0] * image[1] * image[2]) *
         static_cast<double>(graph.input(node, 1).shape.elements());
}

}  // namespace xg::xnn
