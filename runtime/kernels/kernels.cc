#include "runtime/kernels/kernels.h"

#include "runtime/parts.h"

namespace xg::runtime {
namespace {

struct KernelRow {
  using Maker = std::unique_ptr<Step> (*)(const fb::Step& step);

  constexpr KernelRow(std::string_view name, Maker make) : name(name), make(is_built(name) ? make : nullptr) {}

  std::string_view name;
  Maker make;
};

template <typename Table>
std::unique_ptr<Step> call_maker(std::unique_ptr<Step> (*make)(const Table&), const fb::Step& step) {
  return make(*static_cast<const Table*>(step.work()));
}

std::unique_ptr<Step> call_maker(std::unique_ptr<Step> (*make)(), const fb::Step& /*step*/) { return make(); }

template <auto kMake>
std::unique_ptr<Step> by(const fb::Step& step) {
  return call_maker(kMake, step);
}

// By the names of fb::Work.
constexpr KernelRow kKernels[] = {
    {"Attention", by<make_attention>},
    {"Check", by<make_check>},
    {"Copy", by<make_copy>},
    {"DoubleProduct", by<make_double_product>},
    {"Fourier", by<make_fourier>},
    {"Gather", by<make_gather>},
    {"Map", by<make_map>},
    {"Measure", by<make_measure>},
    {"Normalize", by<make_normalize>},
    {"QuantizedMatmul", by<make_quantized_matmul>},
    {"Recurrent", by<make_recurrent>},
    {"Reduce", by<make_reduce>},
    {"Resample", by<make_resample>},
    {"Rope", by<make_rope>},
    {"Scan", by<make_scan>},
    {"Scatter", by<make_scatter>},
    {"Sort", by<make_sort>},
};

}  // namespace

Result<std::unique_ptr<Step>> make_kernel(const fb::Step& step) {
  const std::string_view name = fb::EnumNameWork(step.work_type());
  for (const KernelRow& row : kKernels) {
    if (row.name == name && row.make != nullptr) return row.make(step);
  }
  return failure(Code::kInvalidModel, "there is no kernel number ", static_cast<int>(step.work_type()));
}

}  // namespace xg::runtime
