#include "runtime/fast_paths/panel_step.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "base/compiler.h"

namespace xg::runtime {
namespace {

// With fewer rows than this, a thread would spend too long fetching weights; threads then share a slab.
constexpr int64_t kLeastRowsPerThread = 48;
constexpr int64_t kSlabBytes = 256 << 10;
constexpr int64_t kLeastRowsForLargeWeights = 128;

}  // namespace

void PanelPath::add_layer(const Layer& layer, int64_t bytes_per_channel, int64_t column_arrays) {
  PackedLayer& packed = layers_.emplace_back(PackedLayer{layer});
  packed.panels = ceil_div(layer.out_channels, width());
  packed.panel_bytes = bytes_per_channel * width();
  packed.columns = size_;
  packed.column_arrays = column_arrays;
  packed.weights = round_up<size_t>(size_ + column_arrays * packed.panels * width() * sizeof(float), 64);
  size_ = round_up<size_t>(packed.weights + packed.panels * packed.panel_bytes, 64);
}

void PanelPath::clear_padding(const PackedLayer& layer, std::byte* packed) const {
  std::memset(packed + layer.columns, 0, layer.weights - layer.columns);
  const size_t last_panel = layer.weights + (layer.panels - 1) * layer.panel_bytes;
  std::memset(packed + last_panel, 0, round_up<size_t>(last_panel + layer.panel_bytes, 64) - last_panel);
}

void PanelPath::offset_bias(const Layer& layer, const int8_t* filter, int32_t origin, int32_t* bias) const {
  const int64_t offset = origin - layer.input.zero_point;
  for (int64_t i = 0; i < layer.out_channels && offset != 0; ++i) {
    bias[i] = static_cast<int32_t>(bias[i] + offset * loops_.sum_bytes(filter + i * layer.depth(), layer.depth()));
  }
}

std::pair<int64_t, int64_t> PanelStep::pixel_rows(int64_t row_bytes, int64_t least_rows) const {
  // Small weights are cheap to read again, and a small slab keeps its output in the cache until its lines are full.
  const int64_t for_weights = static_cast<int64_t>(path_.packed_size()) / row_bytes;
  const int64_t for_cache = std::max(kSlabBytes / row_bytes, kLeastRowsForLargeWeights);
  return {extents_.rows(), std::clamp<int64_t>(std::min(for_weights, for_cache), least_rows, 256)};
}

Result<size_t> PanelStep::resize(const StepContext& context) {
  task_panels_ = panels_at_once();
  tasks_ = 0;
  for (const PackedLayer& layer : path_.layers()) {
    XG_ASSIGN(extents_, measure(layer, context));
    tasks_ += ceil_div(layer.panels, task_panels_);
  }
  const auto [rows, most_rows] = count_rows();
  rows_ = rows;
  const auto threads = static_cast<int64_t>(context.threads);
  int64_t slabs = std::max<int64_t>(ceil_div(rows, most_rows), 1);
  if (extents_.rows() >= threads * kLeastRowsPerThread && rows >= threads * 24) slabs = round_up(slabs, threads);
  slab_rows_ = std::max<int64_t>(ceil_div(rows, slabs), 1);
  if (slabs > 1) slab_rows_ = round_up(slab_rows_, kProductRows);

  ScratchPlan plan;
  prepared_ = plan.add<int64_t>(context.threads, 1);
  reserve(plan, context.threads, slab_rows_);
  return plan.bytes();
}

Status PanelStep::run(const StepContext& context) {
  for (size_t thread = 0; thread < context.threads; ++thread) *prepared_.in(context, thread) = -1;
  begin(context);
  const auto task_cycles = static_cast<double>(task_panels_ * layer().panel_bytes * (slab_rows_ + 8)) / 32;
  const auto work = [&](int64_t first, int64_t end, size_t thread) { run_tasks(context, first, end, thread); };
  parallel_for(context, ceil_div(rows_, slab_rows_) * tasks_, task_cycles, work);
  return {};
}

void PanelStep::run_tasks(const StepContext& context, int64_t begin, int64_t end, size_t thread) const {
  int64_t& prepared = *prepared_.in(context, thread);
  for (int64_t index = begin / tasks_; index * tasks_ < end; ++index) {
    const Slab slab{index * slab_rows_, std::min(slab_rows_, rows_ - index * slab_rows_), thread};
    if (std::exchange(prepared, index) != index) prepare(context, slab);
    int64_t first = index * tasks_;
    for (const PackedLayer& layer : path_.layers()) {
      const int64_t count = ceil_div(layer.panels, task_panels_);
      for (int64_t task = std::max<int64_t>(begin - first, 0); task < std::min(count, end - first); ++task) {
        run_task(context, slab, layer, task);
      }
      first += count;
    }
  }
}

void PanelStep::run_task(const StepContext& context, const Slab& slab, const PackedLayer& layer, int64_t task) const {
  const int64_t end = (task + 1) * task_panels_;
  // These are needed only after the product, which they would then hold up.
  for (int64_t index = 0; index < layer.column_arrays; ++index) {
    const float* array = path_.column_array<const float>(packed_, layer, index);
    for (int64_t i = task * task_panels_ * width(); i < end * width(); i += 16) XG_PREFETCH(array + i, 3);
  }
  const int64_t at_once = end * width() <= layer.out_channels ? task_panels_ : 1;
  for (int64_t panel = task * task_panels_; panel < std::min(end, layer.panels); panel += at_once) {
    multiply(context, slab,
             {layer, panel * width(), std::min(at_once * width(), layer.out_channels - panel * width()),
              packed_ + layer.weights + panel * layer.panel_bytes, at_once * layer.panel_bytes});
  }
}

void read_requantization_scales(const Layer& layer, const ConstantLookup& constants, float* scales) {
  layer.read_filter_scales(constants, scales);
  for (int64_t i = 0; i < layer.out_channels; ++i) scales[i] = layer.input.scale * scales[i] / layer.output.scale;
}

Int8Range output_range(const Layer& layer) {
  const auto quantized = [&](float bound) {
    const float steps = bound / layer.output.scale + static_cast<float>(layer.output.zero_point);
    return static_cast<int32_t>(std::lrint(std::clamp(steps, -128.0F, 127.0F)));
  };
  return {layer.output.zero_point, quantized(layer.min), quantized(layer.max)};
}

}  // namespace xg::runtime
