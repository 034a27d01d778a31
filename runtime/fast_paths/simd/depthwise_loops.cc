#include "runtime/fast_paths/simd/depthwise_loops.h"

#include <array>

#include "runtime/kernels/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "runtime/fast_paths/simd/depthwise_loops.cc"
#include <hwy/foreach_target.h>
// After foreach_target.h.
#include "runtime/fast_paths/simd/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace xg::runtime::HWY_NAMESPACE {
namespace {

// The window of one vector of float channels.
class FloatWindow {
 public:
  using Element = float;
  using Column = std::array<FloatVec, 3>;

  HWY_INLINE FloatWindow(const float* words, float min, float max) : finisher_({words, min, max}) {
    XG_UNROLL for (int64_t tap = 0; tap < 9; ++tap) weights_[tap] = load(words + (1 + tap) * kPanel);
  }

  static HWY_INLINE Column padding() { return {splat(0), splat(0), splat(0)}; }
  static HWY_INLINE Column read(const float* a, const float* b, const float* c) { return {load(a), load(b), load(c)}; }
  static HWY_INLINE FloatVec start() { return splat(0); }

  HWY_INLINE FloatVec add(FloatVec sum, int64_t x, const Column& column) const {
    XG_UNROLL for (int64_t y = 0; y < 3; ++y) sum = hn::MulAdd(column[y], weights_[y * 3 + x], sum);
    return sum;
  }

  HWY_INLINE void store(FloatVec sum, float* to, int64_t channels) const { finisher_.store(sum, 0, to, channels); }

 private:
  FloatFinisher finisher_;
  FloatVec weights_[9];
};

// The window of a panel of int8 channels.
template <bool kVex>
class ByteWindow {
 public:
  using Element = int8_t;
  using Column = std::array<IntVec, 2>;

  HWY_INLINE ByteWindow(const int32_t* words, int32_t padding, Int8Range range)
      : requantizer_(range), padding_(hn::Set(Ints(), ((padding + 128) & 0xFF) * 0x010101)) {
    XG_UNROLL for (int64_t i = 0; i < 2 * kInt8DepthwiseWords; ++i) words_[i / 2][i % 2] =
        load_words(words + i * kLanes);
  }

  HWY_INLINE Column padding() const { return {padding_, padding_}; }

  static HWY_INLINE Column read(const int8_t* a, const int8_t* b, const int8_t* c) {
    const hn::RebindToUnsigned<Shorts> d;
    const auto widened = [&](const int8_t* from) HWY_ATTR {
      return hn::PromoteTo(d, hn::LoadU(hn::Rebind<uint8_t, Shorts>(), reinterpret_cast<const uint8_t*>(from)));
    };
    const auto signs = hn::Set(d, 0x8080);
    const auto upper = hn::Xor3(widened(a), hn::ShiftLeft<8>(widened(b)), signs);
    const auto lower = hn::Xor(widened(c), signs);
    return {hn::BitCast(Ints(), hn::InterleaveLower(d, upper, lower)),
            hn::BitCast(Ints(), hn::InterleaveUpper(d, upper, lower))};
  }

  HWY_INLINE Column start() const { return {words_[0][0], words_[0][1]}; }

  HWY_INLINE Column add(const Column& sums, int64_t x, const Column& column) const {
    return {multiply_add_quads<kVex>(column[0], words_[2 + x][0], sums[0]),
            multiply_add_quads<kVex>(column[1], words_[2 + x][1], sums[1])};
  }

  HWY_INLINE void store(const Column& sums, int8_t* to, int64_t channels) const {
    // Demoting within blocks of 128 bits undoes the interleaving.
    requantizer_.store(hn::ReorderDemote2To(Shorts(), requantizer_.scale(sums[0], hn::BitCast(Floats(), words_[1][0])),
                                            requantizer_.scale(sums[1], hn::BitCast(Floats(), words_[1][1]))),
                       to, channels);
  }

 private:
  Requantizer requantizer_;
  IntVec padding_;
  IntVec words_[kInt8DepthwiseWords][2];
};

template <typename Window>
HWY_INLINE void slide(const DepthwiseLine& line, int64_t channel, const Window& window) {
  using T = typename Window::Element;
  const auto read = [&](int64_t index) HWY_ATTR XG_INLINED_LAMBDA {
    const int64_t x = index - line.before;
    if (HWY_UNLIKELY(static_cast<uint64_t>(x) >= static_cast<uint64_t>(line.in_width))) return window.padding();
    const int64_t at = x * line.channels + channel;
    return window.read(static_cast<const T*>(line.inputs[0]) + at, static_cast<const T*>(line.inputs[1]) + at,
                       static_cast<const T*>(line.inputs[2]) + at);
  };
  T* out = static_cast<T*>(line.out) + channel;
  // The CPU cannot foresee a pass that strides through the lines, so each fetches its share of the next ones.
  constexpr int64_t kPassBytes = sizeof(T) == 1 ? kPanel : kVectorBytes;
  const int64_t share = channel * line.width * static_cast<int64_t>(sizeof(T));
  const std::byte* upcoming = line.upcoming + share * line.stride * line.stride;
  auto sum = window.add(window.start(), 0, read(0));
  if (line.stride == 2) {
    for (int64_t x = 0; x < line.width; ++x, out += line.channels) {
      XG_UNROLL for (int64_t i = 0; i < 4 * kPassBytes; i += 64) XG_PREFETCH(upcoming + 4 * kPassBytes * x + i, 2);
      sum = window.add(sum, 1, read(2 * x + 1));
      const auto column = read(2 * x + 2);
      window.store(window.add(sum, 2, column), out, line.channels - channel);
      sum = window.add(window.start(), 0, column);
    }
    return;
  }
  const auto second = read(1);
  sum = window.add(sum, 1, second);
  auto next = window.add(window.start(), 0, second);
  for (int64_t x = 0; x < line.width; ++x, out += line.channels) {
    XG_PREFETCH(upcoming + kPassBytes * x, 2);
    const auto column = read(x + 2);
    window.store(window.add(sum, 2, column), out, line.channels - channel);
    sum = window.add(next, 1, column);
    next = window.add(window.start(), 0, column);
  }
}

void slide_floats(const DepthwiseLine& described, float min, float max) {
  const DepthwiseLine line = described;
  const auto* panels = reinterpret_cast<const float*>(line.panels);
  for (int64_t channel = 0; channel < line.channels; channel += kLanes) {
    slide(line, channel,
          FloatWindow(panels + channel / kPanel * kPanel * kFloatDepthwiseWords + channel % kPanel, min, max));
  }
}

template <bool kVex>
void slide_bytes(const DepthwiseLine& described, int32_t padding, Int8Range range) {
  const DepthwiseLine line = described;
  const auto* panels = reinterpret_cast<const int32_t*>(line.panels);
  for (int64_t channel = 0; channel < line.channels; channel += kPanel) {
    slide(line, channel, ByteWindow<kVex>(panels + channel * kInt8DepthwiseWords, padding, range));
  }
}

void fill_patch_line(const float* from, int64_t stride, int64_t channels, int64_t begin, int64_t end, int64_t count,
                     float* to) {
  for (int64_t x = 0; x < count; ++x, to += kPanel) {
    const bool is_inside = x >= begin && x < end;
    store(is_inside ? load(from) : splat(0), to);
    store(is_inside && channels > kLanes ? load(from + kLanes) : splat(0), to + kLanes);
    if (is_inside) from += stride;
  }
}

template <size_t kPixels>
HWY_NOINLINE void convolve_patch_tile(const PatchWindows& described, int64_t pixel, const FloatFinish& finish,
                                      const Block<float>& out) {
  const PatchWindows windows = described;
  FloatVec sums[kPixels][2];
  XG_UNROLL for (size_t i = 0; i < 2 * kPixels; ++i) sums[i / 2][i % 2] = splat(0);
  const float* weights = windows.weights;
  for (int64_t y = 0; y < windows.height; ++y) {
    TileRows inputs(windows.first + (pixel * windows.stride + y * windows.down) * kPanel, windows.stride * kPanel * 4);
    for (int64_t x = 0; x < windows.width; ++x, weights += kPanel, inputs.advance(windows.across * kPanel)) {
      XG_UNROLL for (size_t j = 0; j < 2; ++j) {
        const FloatVec weight = load(weights + j * kLanes);
        XG_UNROLL for (size_t i = 0; i < kPixels; ++i) {
          sums[i][j] = hn::MulAdd(load(static_cast<const float*>(inputs.at(i, j * kLanes))), weight, sums[i][j]);
        }
      }
    }
  }
  const FloatFinisher finisher(finish);
  const Block<float> block = out;
  XG_UNROLL for (size_t i = 0; i < 2 * kPixels; ++i) {
    finisher.store(sums[i / 2][i % 2], i % 2, block.data + (pixel + i / 2) * block.stride, block.channels);
  }
}

void convolve_patch_line(const PatchWindows& windows, const FloatFinish& finish, Block<float> out) {
  for_each_tile(out.rows,
                [&](auto pixels, int64_t first) HWY_ATTR { convolve_patch_tile<pixels>(windows, first, finish, out); });
}

template <bool kVex>
constexpr DepthwiseLoops kLoops{slide_floats, slide_bytes<kVex>, fill_patch_line, convolve_patch_line};

const DepthwiseLoops* loops() { return has_vex_dot_products() ? &kLoops<kMayHaveVex> : &kLoops<false>; }

}  // namespace
}  // namespace xg::runtime::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace xg::runtime {

HWY_EXPORT(loops);

const DepthwiseLoops& depthwise_loops() { return *HWY_DYNAMIC_DISPATCH(loops)(); }

}  // namespace xg::runtime
#endif
