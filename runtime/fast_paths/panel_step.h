#pragma once

// The frame of every product. Weights are packed in panels of two vectors of output channels. Input rows are prepared
// a slab at a time, and a slab stays in the cache while the panels stream past it.

#include <utility>
#include <vector>

#include "runtime/fast_paths/layer.h"
#include "runtime/fast_paths/simd/product_loops.h"
#include "runtime/kernels/support/parallel.h"

namespace xg::runtime {

// The arrays of a layer's columns. A path has the first few.
enum ColumnArray : uint8_t { kBias, kScales, kWeightSums };

// Where the parts of a layer lie in the packed bytes.
struct PackedLayer : Layer {
  int64_t panels = 0;
  int64_t panel_bytes = 0;
  size_t weights = 0;
  size_t columns = 0;  // Arrays of 32-bit numbers, each with one for every channel of every panel.
  int64_t column_arrays = 0;
};

class PanelPath : public FastPath {
 public:
  size_t packed_size() const final { return size_; }

  std::span<const PackedLayer> layers() const { return layers_; }
  const ProductLoops& loops() const { return loops_; }
  int64_t width() const { return loops_.panel_width; }

  template <typename T, typename Byte>
  T* column_array(Byte* packed, const PackedLayer& layer, int64_t index) const {
    return reinterpret_cast<T*>(packed + layer.columns) + index * layer.panels * width();
  }

 protected:
  void add_layer(const Layer& layer, int64_t bytes_per_channel, int64_t column_arrays);
  // Room for anything else. Returns where it lies in the packed bytes.
  size_t add_bytes(size_t bytes) { return std::exchange(size_, round_up<size_t>(size_ + bytes, 64)); }

  // Calls pack(first channel, channels, panel's bytes) for each panel, having zeroed whatever it may leave unwritten.
  template <typename Pack>
  void pack_panels(const PackedLayer& layer, std::byte* packed, const Pack& pack) const {
    clear_padding(layer, packed);
    for (int64_t panel = 0; panel < layer.panels; ++panel) {
      pack(panel * width(), std::min(width(), layer.out_channels - panel * width()),
           packed + layer.weights + panel * layer.panel_bytes);
    }
  }

  // Corrects a static int8 layer's bias for inputs that count from `origin` instead of their zero point.
  void offset_bias(const Layer& layer, const int8_t* filter, int32_t origin, int32_t* bias) const;

 private:
  void clear_padding(const PackedLayer& layer, std::byte* packed) const;

  const ProductLoops& loops_ = product_loops();
  std::vector<PackedLayer> layers_;
  size_t size_ = 0;
};

struct Slab {
  int64_t first;
  int64_t rows;
  size_t thread;
};

// Or several full ones, for a step that takes those at once.
struct Panel {
  const PackedLayer& layer;
  int64_t first;  // Output channel.
  int64_t channels;
  const std::byte* weights;
  int64_t bytes;

  Upcoming upcoming() const { return {weights + bytes, bytes}; }
};

class PanelStep : public Step {
 public:
  Result<size_t> resize(const StepContext& context) final;
  Status run(const StepContext& context) final;

 protected:
  PanelStep(const PanelPath& path, const std::byte* packed) : path_(path), packed_(packed) {}

  // How many rows there are, and how many a slab should hold at most.
  virtual std::pair<int64_t, int64_t> count_rows() const = 0;
  virtual int64_t panels_at_once() const { return 1; }
  virtual void reserve(ScratchPlan& plan, size_t threads, int64_t slab_rows) = 0;
  virtual void begin(const StepContext& /*context*/) const {}  // Before the first slab.
  virtual void prepare(const StepContext& context, const Slab& slab) const = 0;
  virtual void multiply(const StepContext& context, const Slab& slab, const Panel& panel) const = 0;

  // For a product with one row for each output pixel.
  std::pair<int64_t, int64_t> pixel_rows(int64_t row_bytes, int64_t least_rows = 48) const;

  const PackedLayer& layer() const { return path_.layers()[0]; }
  const TensorView& input(const StepContext& context) const { return context.inputs[0]; }
  const Extents& extents() const { return extents_; }
  const ProductLoops& loops() const { return path_.loops(); }
  int64_t width() const { return path_.width(); }

  template <typename T>
  const T* columns(const Panel& panel, int64_t index) const {
    return path_.column_array<const T>(packed_, panel.layer, index) + panel.first;
  }

  template <typename T>
  static Block<T> output(const StepContext& context, const Slab& slab, const Panel& panel) {
    const int64_t stride = panel.layer.out_channels;
    return {panel.layer.output_in(context).as<T>() + slab.first * stride + panel.first, stride, slab.rows,
            panel.channels};
  }

 private:
  void run_tasks(const StepContext& context, int64_t begin, int64_t end, size_t thread) const;
  void run_task(const StepContext& context, const Slab& slab, const PackedLayer& layer, int64_t task) const;

  const PanelPath& path_;
  const std::byte* packed_;
  Extents extents_;
  int64_t rows_ = 0;
  int64_t slab_rows_ = 0;
  int64_t task_panels_ = 0;
  int64_t tasks_ = 0;                     // For each slab, over all layers.
  ScratchPlan::Array<int64_t> prepared_;  // The slab that each thread holds.
};

// The requantization of a static int8 layer: its factor for each channel, and its bounds.
void read_requantization_scales(const Layer& layer, const ConstantLookup& constants, float* scales);
Int8Range output_range(const Layer& layer);

}  // namespace xg::runtime
