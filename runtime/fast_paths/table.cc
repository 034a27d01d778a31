#include "runtime/fast_paths/table.h"

#include <algorithm>

#include "runtime/kernels/long_product.h"
#include "runtime/parts.h"

namespace xg::runtime {

// Each is in the file of its name.
FastPathMaker make_float_depthwise, make_float_product, make_int4_product, make_int8_depthwise, make_int8_dot_product,
    make_int8_product, make_max_pool, make_sliding_depthwise, make_winograd;

namespace {

using enum Layer::Arithmetic;
using enum Layer::Kind;

constexpr uint32_t cpu_bit(Cpu cpu) { return 1U << static_cast<unsigned>(cpu); }

constexpr uint32_t kAnyCpu = ~0U;
constexpr uint32_t kOldX86 = cpu_bit(Cpu::kBeforeAvx2);
constexpr uint32_t kAvx2 = cpu_bit(Cpu::kAvx2);
constexpr uint32_t kAvxVnni = cpu_bit(Cpu::kAvx2AndVnni);
constexpr uint32_t kSkylake = cpu_bit(Cpu::kEarlyAvx512);
constexpr uint32_t kAvx512 = cpu_bit(Cpu::kAvx512Vnni);
constexpr uint32_t kPlainArm = cpu_bit(Cpu::kArm);
constexpr uint32_t kDotArm = cpu_bit(Cpu::kArmDot);
constexpr uint32_t kWasm = cpu_bit(Cpu::kWasm);

bool is_product(const Layer& layer) { return layer.kind == kFullyConnected || layer.kind == kConvolution; }
bool is_wide_product(const Layer& layer) { return is_product(layer) && layer.out_channels >= 8; }
bool is_long_product(const Layer& layer) { return is_product(layer) && layer.depth() > kLongestPlainProduct; }
bool is_half_matrix(const Layer& layer) { return layer.kind == kFullyConnected && is_half(layer.stored_as); }
bool is_depthwise(const Layer& layer) { return layer.kind == kDepthwise; }
bool is_max_pool(const Layer& layer) { return layer.kind == kMaxPool; }
bool is_lowest_product(const Layer& layer) {
  return is_product(layer) && has_lowest_pair(layer.filter, layer.weights, false);
}
bool is_lowest_depthwise(const Layer& layer) {
  return is_depthwise(layer) && has_lowest_pair(layer.filter, layer.weights, true);
}

// The transforms are repaid only by enough channels, and by images that mostly fill their 4x4 tiles. Where the
// size comes with the call, they lose little on a small image and gain much on a large one.
template <int64_t kLeastChannels, int64_t kLeastPixels>
bool suits_winograd(const Layer& layer) {
  const auto fits = [](const Window& window) { return window.size == 3 && window.stride == 1 && window.dilation == 1; };
  return layer.kind == kConvolution && fits(layer.vertical) && fits(layer.horizontal) &&
         std::min(layer.in_channels, layer.out_channels) >= kLeastChannels &&
         (!layer.has_fixed_image || std::min(layer.output.shape[1], layer.output.shape[2]) >= kLeastPixels);
}

bool suits_sliding(const Layer& layer) {
  const Window& across = layer.horizontal;
  return is_depthwise(layer) && layer.vertical.size == 3 && across.size == 3 && across.stride <= 2 &&
         across.dilation == 1;
}

// A patch must hold little besides what its windows read.
bool suits_patches(const Layer& layer) {
  const auto is_compact = [](const Window& window) {
    return window.stride <= 2 && window.dilation <= 4 && window.span() <= 64;
  };
  return is_depthwise(layer) && is_compact(layer.vertical) && is_compact(layer.horizontal);
}

constexpr FastPathRow kAllRows[] = {
    {"float32 Winograd", kFloat, kAvx2 | kAvxVnni, suits_winograd<16, 7>, make_winograd},
    {"float32 Winograd", kFloat, kAvx512, suits_winograd<16, 9>, make_winograd},
    // Modelled, by bench/arm_model.py, and not measured.
    {"float32 Winograd", kFloat, kPlainArm | kDotArm, suits_winograd<64, 9>, make_winograd},
    // XNNPACK would hold these widened, so this wins in memory even where its speed is unmeasured.
    {"16-bit product", kFloat, kAnyCpu & ~kOldX86, is_half_matrix, make_float_product},
    {"float32 product", kFloat, kAvx2 | kAvxVnni | kAvx512, is_wide_product, make_float_product},
    {"float32 product", kFloat, kAnyCpu, is_long_product, make_float_product, true},
    {"sliding depthwise", kFloat, kAvx2 | kAvxVnni | kAvx512, suits_sliding, make_sliding_depthwise},
    {"float32 depthwise", kFloat, kAvx2 | kAvxVnni | kAvx512, suits_patches, make_float_depthwise},
    {"max pool", kFloat, kOldX86 | kAvx2 | kAvxVnni | kSkylake | kAvx512, is_max_pool, make_max_pool},

    {"int8 Winograd", kStaticInt8, kAvx2, suits_winograd<32, 7>, make_winograd},
    {"int8 product", kStaticInt8, kAvx2, is_product, make_int8_product},
    {"int8 dot product", kStaticInt8, kAvxVnni | kAvx512, is_product, make_int8_dot_product},
    {"sliding depthwise", kStaticInt8, kAvxVnni | kAvx512, suits_sliding, make_sliding_depthwise},
    {"int8 depthwise", kStaticInt8, kAvx2 | kAvxVnni | kAvx512, is_depthwise, make_int8_depthwise},
    {"int8 product", kStaticInt8, kPlainArm, is_lowest_product, make_int8_product, true},
    {"int8 depthwise", kStaticInt8, kOldX86 | kPlainArm | kDotArm | kWasm, is_lowest_depthwise, make_int8_depthwise,
     true},

    {"int8 product", kDynamicInt8, kAvx2, is_product, make_int8_product},
    {"int8 dot product", kDynamicInt8, kAvxVnni | kAvx512, is_product, make_int8_dot_product},
    {"int8 product", kDynamicInt8, kPlainArm, is_lowest_product, make_int8_product, true},

    {"int8 x int4 product", kDynamicInt4, kAvx2, is_product, make_int4_product},
    {"int8 x int4 product", kGroupedInt4, kAvx2 | kAvxVnni | kSkylake | kAvx512 | kWasm, is_product, make_int4_product},
    {"int8 x int4 product", kGroupedInt4, kOldX86, is_product, make_int4_product, true},
};

#if defined(__aarch64__) || defined(_M_ARM64)
constexpr uint32_t kPossibleCpus = kPlainArm | kDotArm;
#else
constexpr uint32_t kPossibleCpus = ~(kPlainArm | kDotArm);
#endif

constexpr bool is_row_built(const FastPathRow& row) {
  const char* part = row.arithmetic == kFloat        ? "f32-product"
                     : row.arithmetic == kStaticInt8 ? "qs8-product"
                                                     : "qd8-product";
  return kHasAllParts || ((row.cpus & kPossibleCpus) != 0 && is_built(part));
}

constexpr auto kRows = [] {
  std::array<FastPathRow, std::count_if(std::begin(kAllRows), std::end(kAllRows), is_row_built)> rows{};
  std::copy_if(std::begin(kAllRows), std::end(kAllRows), rows.begin(), is_row_built);
  return rows;
}();

}  // namespace

std::span<const FastPathRow> fast_path_table() { return kRows; }

const FastPathRow* choose_fast_path(std::span<const Layer> layers, Cpu cpu, bool only_if_needed) {
  for (const FastPathRow& row : kRows) {
    const auto is_alike = [&](const Layer& layer) { return layer.arithmetic == row.arithmetic; };
    const bool applies = (row.cpus & cpu_bit(cpu)) != 0 && (row.is_needed || !only_if_needed);
    if (applies && !layers.empty() && std::all_of(layers.begin(), layers.end(), is_alike) &&
        (row.is_needed ? std::any_of(layers.begin(), layers.end(), row.suits)
                       : std::all_of(layers.begin(), layers.end(), row.suits))) {
      return &row;
    }
  }
  return nullptr;
}

}  // namespace xg::runtime
