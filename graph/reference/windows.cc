#include <algorithm>
#include <cmath>

#include "graph/reference/reference_ops.h"

namespace xg::graph::reference {
namespace {

// An input pixel under the window, and the place in the window that covers it. Both count in row-major order.
struct Tap {
  int64_t pixel;
  int64_t place;
};

// Calls visit(output pixel, taps) for every output pixel. source(axis, output position, place) gives an input position.
template <typename Source, typename Visit>
void for_each_window(const Call& call, const Window& window, const Source& source, const Visit& visit) {
  const Dims& image = call[0].sizes;
  const int64_t height = call.sizes[1];
  const int64_t width = call.sizes[2];
  std::vector<Tap> taps;
  for (int64_t pixel = 0; pixel < image[0] * height * width; ++pixel) {
    taps.clear();
    for (int64_t place = 0; place < window.size[0] * window.size[1]; ++place) {
      const int64_t y = source(0, pixel / width % height, place / window.size[1]);
      const int64_t x = source(1, pixel % width, place % window.size[1]);
      if (y < 0 || y >= image[1] || x < 0 || x >= image[2]) continue;
      taps.push_back({(pixel / width / height * image[1] + y) * image[2] + x, place});
    }
    visit(pixel, taps);
  }
}

auto sliding(const Window& window) {
  return [&window](int axis, int64_t output, int64_t place) {
    return output * window.stride[axis] + place * window.dilation[axis] - window.before[axis];
  };
}

template <typename Source>
Tensor convolve(const Call& call, const Window& window, int64_t groups, const Source& source) {
  const int64_t outputs = call.sizes[3];
  const int64_t depth = call[1].sizes[3];
  const int64_t places = window.size[0] * window.size[1];
  const std::vector<double> x = call[0].floats();
  const std::vector<double> weight = call[1].floats();
  const std::vector<double> bias = call.vector_or(2, outputs, 0);
  std::vector<double> y(call.elements());
  for_each_window(call, window, source, [&](int64_t pixel, const std::vector<Tap>& taps) {
    for (int64_t channel = 0; channel < outputs; ++channel) {
      const int64_t group = channel / (outputs / groups);
      double sum = bias[channel];
      for (const Tap& tap : taps) {
        sum += dot(x.data() + (tap.pixel * groups + group) * depth,
                   weight.data() + (channel * places + tap.place) * depth, depth);
      }
      y[pixel * outputs + channel] = sum;
    }
  });
  return call.result(y);
}

template <typename T, typename Finish>
Tensor pool(const Call& call, const Window& window, const std::vector<T>& x, Fn combine, T start,
            const Finish& finish) {
  const int64_t channels = call.sizes[3];
  std::vector<T> y(call.elements());
  for_each_window(call, window, sliding(window), [&](int64_t pixel, const std::vector<Tap>& taps) {
    for (int64_t channel = 0; channel < channels; ++channel) {
      T total = start;
      for (const Tap& tap : taps) total = apply(combine, total, x[tap.pixel * channels + channel]);
      y[pixel * channels + channel] = finish(total, taps.size());
    }
  });
  return call.result(y);
}

struct Blend {
  int64_t first;
  int64_t second;
  double share;  // Of the second.
};

// Positions are worked out in float32, as in PyTorch.
Blend blend_for(int64_t output, int64_t from, int64_t to, bool align_corners) {
  if (from == to) return {output, output, 0};
  const auto at = static_cast<float>(output);
  float position = 0;
  if (!align_corners) {
    position = std::max(static_cast<float>(from) / static_cast<float>(to) * (at + 0.5F) - 0.5F, 0.0F);
  } else if (to > 1) {
    position = static_cast<float>(from - 1) / static_cast<float>(to - 1) * at;
  }
  const int64_t first = std::min(static_cast<int64_t>(position), from - 1);
  return {first, std::min(first + 1, from - 1), position - static_cast<float>(first)};
}

}  // namespace

Tensor run(const Conv& op, const Call& call) { return convolve(call, op.window, op.groups, sliding(op.window)); }

Tensor run(const ConvTranspose& op, const Call& call) {
  const Window& window = op.window;
  return convolve(call, window, op.groups, [&](int axis, int64_t output, int64_t place) {
    const int64_t spread = output + window.before[axis] - place * window.dilation[axis];
    return spread % window.stride[axis] == 0 ? spread / window.stride[axis] : -1;
  });
}

Tensor run(const MaxPool& op, const Call& call) {
  const auto keep = [](auto top, size_t) { return top; };
  if (is_float(call.dtype)) return pool(call, op.window, call[0].floats(), Fn::kMaximum, -HUGE_VAL, keep);
  return pool(call, op.window, call[0].integers(), Fn::kMaximum, info(call.dtype).lowest, keep);
}

Tensor run(const AvgPool& op, const Call& call) {
  return pool(call, op.window, call[0].floats(), Fn::kAdd, 0.0,
              [](double sum, size_t count) { return sum / static_cast<double>(count); });
}

Tensor run(const Resize& op, const Call& call) {
  const Dims& image = call[0].sizes;
  const std::vector<double> x = call[0].floats();
  std::vector<double> y;
  for (int64_t n = 0; n < image[0]; ++n) {
    for (int64_t row = 0; row < call.sizes[1]; ++row) {
      const Blend down = blend_for(row, image[1], call.sizes[1], op.align_corners);
      for (int64_t column = 0; column < call.sizes[2]; ++column) {
        const Blend across = blend_for(column, image[2], call.sizes[2], op.align_corners);
        for (int64_t channel = 0; channel < image[3]; ++channel) {
          const auto blended_row = [&](int64_t source) {
            const double* line = &x[(n * image[1] + source) * image[2] * image[3] + channel];
            return (1 - across.share) * line[across.first * image[3]] + across.share * line[across.second * image[3]];
          };
          y.push_back((1 - down.share) * blended_row(down.first) + down.share * blended_row(down.second));
        }
      }
    }
  }
  return call.result(y);
}

Tensor run(const Resample&, const Call& call) {
  const std::vector<double> x = call[0].floats();
  const std::vector<int64_t> ranges = call[1].integers();
  const std::vector<double> weights = call[2].floats();
  const int64_t length = call[0].sizes.back();
  const int64_t taps = call[2].sizes[1];
  std::vector<double> y(call.elements());
  for (int64_t i = 0; i < call.elements(); ++i) {
    const int64_t line = i / call.sizes.back();
    const int64_t result = i % call.sizes.back();
    const int64_t first = std::clamp<int64_t>(ranges[2 * result], 0, length);
    const int64_t count = std::min({ranges[2 * result + 1], taps, length - first});
    y[i] = dot(x.data() + line * length + first, weights.data() + result * taps, count);
    if (call.dtype == DType::kU8) {
      y[i] = std::clamp(std::floor(std::ldexp(y[i], -Resample::kFractionBits) + 0.5), 0.0, 255.0);
    }
  }
  return call.result(y);
}

}  // namespace xg::graph::reference
