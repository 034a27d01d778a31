#include <kiss_fft.h>

#include <algorithm>
#include <cmath>
#include <numbers>

#include "base/os/pages.h"
#include "runtime/kernels/kernels.h"
#include "runtime/kernels/support/index_space.h"
#include "runtime/kernels/support/operands.h"
#include "runtime/kernels/support/parallel.h"

namespace xg::runtime {
namespace {

using Phasor = kiss_fft_cpx;

Phasor times(Phasor a, Phasor b) { return {a.r * b.r - a.i * b.i, a.r * b.i + a.i * b.r}; }
Phasor conjugate(Phasor a) { return {a.r, -a.i}; }

// The forward transform of one length. The library is quick, and allocates nothing, only for products of 2, 3 and 5.
// Any other length is written as a convolution with a chirp, of such a length (Bluestein).
class FourierPlan {
 public:
  Status prepare(int64_t length) {
    if (length == length_) return {};
    length_ = 0;
    const auto wanted = static_cast<int>(length);
    const bool is_smooth = wanted > 1 && kiss_fft_next_fast_size(wanted) == wanted;
    padded_ = is_smooth ? wanted : kiss_fft_next_fast_size(2 * wanted);
    size_t plan_bytes = 0;
    kiss_fft_alloc(padded_, 0, nullptr, &plan_bytes);
    const uint64_t table_bytes = is_smooth ? 0 : (uint64_t{2} * padded_ + length) * sizeof(Phasor);
    if (!memory_.suits(table_bytes + plan_bytes)) {
      XG_ASSIGN(memory_, Pages::allocate(table_bytes + plan_bytes, PageSize::kSmall));
    }
    plan_ = kiss_fft_alloc(padded_, 0, memory_.data() + table_bytes, &plan_bytes);
    length_ = length;
    if (!is_smooth) make_chirp();
    return {};
  }

  int64_t padded_length() const { return padded_; }

  // Both arrays have the padded length, and the first is overwritten.
  void transform(Phasor* samples, Phasor* spectrum) const {
    if (padded_ == length_) return kiss_fft(plan_, samples, spectrum);
    for (int64_t i = 0; i < padded_; ++i) samples[i] = i < length_ ? times(samples[i], chirp()[i]) : Phasor{0, 0};
    kiss_fft(plan_, samples, spectrum);
    for (int64_t i = 0; i < padded_; ++i) samples[i] = conjugate(times(spectrum[i], filter()[i]));
    kiss_fft(plan_, samples, spectrum);
    for (int64_t i = 0; i < length_; ++i) spectrum[i] = times(conjugate(spectrum[i]), chirp()[i]);
  }

 private:
  Phasor* filter() const { return reinterpret_cast<Phasor*>(memory_.data()); }
  Phasor* chirp() const { return filter() + int64_t{2} * padded_; }

  void make_chirp() {
    Phasor* taps = filter() + padded_;
    std::fill_n(taps, padded_, Phasor{0, 0});
    for (int64_t i = 0; i < length_; ++i) {
      const double angle =
          -std::numbers::pi * static_cast<double>(i * i % (2 * length_)) / static_cast<double>(length_);
      chirp()[i] = {std::cos(angle), std::sin(angle)};
      taps[i] = taps[(padded_ - i) % padded_] = times(conjugate(chirp()[i]), {1.0 / padded_, 0});
    }
    kiss_fft(plan_, taps, filter());
  }

  Pages memory_;
  kiss_fft_cfg plan_ = nullptr;
  int64_t length_ = 0;
  int padded_ = 0;
};

class FourierKernel final : public Step {
 public:
  // With the two parts swapped on the way in and out, a forward transform is an inverse one.
  explicit FourierKernel(bool is_inverse) : real_(is_inverse ? 1 : 0) {}

  Result<size_t> resize(const StepContext& context) override {
    XG_TRY(expect_counts(context, 2, 2, 2));
    const TensorView& input = context.inputs[0];
    const TensorView& output = context.outputs[0];
    const auto is_alike = [](const TensorView& a, const TensorView& b) {
      return a.dtype == b.dtype && same(a.shape(), b.shape());
    };
    XG_TRY(expect(context,
                  (is_f32(input) || input.dtype == DType::kF64) && output.dtype == input.dtype && input.rank >= 1 &&
                      output.rank >= 1 && is_alike(input, context.inputs[1]) && is_alike(output, context.outputs[1]) &&
                      same(leading_shape(input), leading_shape(output)) && last_size(output) <= last_size(input),
                  "a Fourier transform takes two floats [..., L] and gives two [..., K], with K at most L"));
    if (output.elements() == 0) return size_t{0};
    if (last_size(input) > kLongest)
      return failure(Code::kInvalidArgument, "a Fourier transform takes at most ", kLongest, " samples");
    XG_TRY(plan_.prepare(last_size(input)));
    lines_ = IndexSpace(leading_shape(input),
                        {input.strides, context.inputs[1].strides, output.strides, context.outputs[1].strides}, 0);
    ScratchPlan plan;
    work_ = plan.add<Phasor>(context.threads, 2, plan_.padded_length());
    return plan.bytes();
  }

  Status run(const StepContext& context) override {
    parallel_for(context, lines_.count(), 30.0 * static_cast<double>(plan_.padded_length()),
                 [&](int64_t begin, int64_t end, size_t thread) {
                   lines_.for_each(begin, end, [&](const Dims& position) {
                     is_f32(context.inputs[0]) ? transform<float>(context, position, thread)
                                               : transform<double>(context, position, thread);
                   });
                 });
    return {};
  }

 private:
  static constexpr int64_t kLongest = int64_t{1} << 27;

  template <typename T>
  void transform(const StepContext& context, const Dims& position, size_t thread) const {
    Phasor* samples = work_.in(context, thread);
    Phasor* spectrum = samples + plan_.padded_length();
    for (const size_t part : {0, 1}) {
      const TensorView& input = context.inputs[part];
      const T* from = input.as<const T>() + lines_.offset(part, position);
      const int64_t stride = last_stride(input);
      for (int64_t i = 0; i < last_size(input); ++i) (part == real_ ? samples[i].r : samples[i].i) = from[i * stride];
    }
    plan_.transform(samples, spectrum);
    for (const size_t part : {0, 1}) {
      const TensorView& output = context.outputs[part];
      T* to = output.as<T>() + lines_.offset(2 + part, position);
      const int64_t stride = last_stride(output);
      for (int64_t i = 0; i < last_size(output); ++i)
        to[i * stride] = static_cast<T>(part == real_ ? spectrum[i].r : spectrum[i].i);
    }
  }

  size_t real_;
  FourierPlan plan_;
  IndexSpace lines_;
  ScratchPlan::Array<Phasor> work_;
};

}  // namespace

std::unique_ptr<Step> make_fourier(const fb::Fourier& fourier) {
  return std::make_unique<FourierKernel>(fourier.is_inverse());
}

}  // namespace xg::runtime
