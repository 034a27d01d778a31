#include "runtime/fast_paths/fast_path.h"

#include <cpuinfo.h>

#include <algorithm>

#include "runtime/fast_paths/paths.h"
#include "runtime/kernels/kernels.h"
#include "schema/xnn_graph_generated.h"

namespace xg::runtime {
namespace {

using xnn::XNNDatatype;

// What matters is how our kernels compare with those that XNNPACK picks on the same CPU.
enum class Cpu : uint8_t {
  kOther,        // Not measured, so XNNPACK runs everything.
  kAvx2,         // Both use AVX2.
  kAvx2AndVnni,  // XNNPACK has 256-bit dot products for int8 weights.
  kEarlyAvx512,  // XNNPACK has 512-bit kernels, though not for grouped 4-bit weights.
  kAvx512Vnni,   // Both use AVX-512 with VNNI.
};

Cpu this_cpu() {
  if (simd_target() == "AVX3_DL") return Cpu::kAvx512Vnni;
  if (simd_target() != "AVX2" || !cpuinfo_initialize()) return Cpu::kOther;
  if (cpuinfo_has_x86_avx512f()) return cpuinfo_has_x86_avx512vnni() ? Cpu::kOther : Cpu::kEarlyAvx512;
  return cpuinfo_has_x86_avxvnni() ? Cpu::kAvx2AndVnni : Cpu::kAvx2;
}

// The transforms are repaid only by enough channels, and by images that mostly fill their 4x4 tiles.
bool suits_winograd(const Layer& layer, int64_t least_channels, int64_t least_pixels) {
  const auto fits = [](const Window& window) { return window.size == 3 && window.stride == 1 && window.dilation == 1; };
  return layer.kind == Layer::Kind::kConvolution && fits(layer.vertical) && fits(layer.horizontal) &&
         std::min(layer.in_channels, layer.out_channels) >= least_channels &&
         std::min(layer.output.shape[1], layer.output.shape[2]) >= least_pixels;
}

bool suits_sliding(const Layer& layer) {
  const Window& across = layer.horizontal;
  return layer.vertical.size == 3 && across.size == 3 && across.stride <= 2 && across.dilation == 1;
}

std::unique_ptr<FastPath> match_float(const Layer& layer, Cpu cpu) {
  if (cpu == Cpu::kEarlyAvx512) return nullptr;
  if (layer.kind == Layer::Kind::kDepthwise) return suits_sliding(layer) ? make_sliding_depthwise(layer) : nullptr;
  if (suits_winograd(layer, 16, cpu == Cpu::kAvx512Vnni ? 9 : 7)) return make_winograd(layer);
  return layer.out_channels >= 8 ? make_float_product(layer) : nullptr;
}

std::unique_ptr<FastPath> match_static(const Layer& layer, Cpu cpu) {
  if (layer.filter.datatype == XNNDatatype::qint8 && layer.filter.zero_point != 0) return nullptr;
  if (cpu != Cpu::kAvx2 && cpu != Cpu::kAvx512Vnni) return nullptr;
  if (layer.kind == Layer::Kind::kDepthwise) {
    return cpu == Cpu::kAvx512Vnni && suits_sliding(layer) ? make_sliding_depthwise(layer) : make_int8_depthwise(layer);
  }
  if (cpu == Cpu::kAvx512Vnni) return make_int8_dot_product({layer});
  return suits_winograd(layer, 32, 7) ? make_winograd(layer) : make_int8_product({layer});
}

std::unique_ptr<FastPath> match_dynamic(const std::vector<Layer>& layers, Cpu cpu) {
  const xnn::Value& filter = layers[0].filter;
  const auto is_alike = [&](const Layer& layer) {
    return layer.filter.datatype == filter.datatype && layer.in_channels == layers[0].in_channels;
  };
  if (!std::all_of(layers.begin(), layers.end(), is_alike)) return nullptr;
  switch (filter.datatype) {
    case XNNDatatype::qbint4:
      return cpu != Cpu::kAvx512Vnni || filter.group_size == 32 ? make_int4_product(layers) : nullptr;
    case XNNDatatype::qcint4:
      return cpu == Cpu::kAvx2 ? make_int4_product(layers) : nullptr;
    case XNNDatatype::qcint8:
      if (cpu == Cpu::kAvx512Vnni) return make_int8_dot_product(layers);
      return cpu == Cpu::kAvx2 ? make_int8_product(layers) : nullptr;
    default:
      return nullptr;
  }
}

bool is_float_max_pool(const xnn::CheckedGraph& graph) {
  if (graph.nodes.size() != 1 || graph.nodes[0].kind != xnn::XNodeUnion::XNNMaxPooling2d) return false;
  const xnn::Value& input = graph.input(graph.nodes[0], 0);
  return input.datatype == XNNDatatype::fp32 && input.is_input();
}

}  // namespace

std::unique_ptr<FastPath> match_fast_path(const xnn::CheckedGraph& graph) {
  if (CPUINFO_ARCH_X86_64 && is_float_max_pool(graph)) return make_max_pool(graph);
  const Cpu cpu = this_cpu();
  const std::vector<Layer> layers = find_layers(graph);
  if (cpu == Cpu::kOther || layers.empty()) return nullptr;
  const Layer& layer = layers[0];
  if (layer.input.datatype == XNNDatatype::qint8) return match_static(layer, cpu);
  if (layer.input.datatype != XNNDatatype::fp32) return nullptr;
  return layer.filter.datatype == XNNDatatype::fp32 ? match_float(layer, cpu) : match_dynamic(layers, cpu);
}

}  // namespace xg::runtime
