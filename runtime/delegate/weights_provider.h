#pragma once

#include <xnnpack.h>

#include <cstddef>
#include <vector>

#include "base/os/mapped_file.h"
#include "base/os/pages.h"

namespace xg::runtime {

// XNNPACK's weights cache for one runtime, which it must outlive. It goes by the order of the requests and ignores
// their keys, which leave out the scales.
class WeightsProvider {
 public:
  // Receives the weights of one node, as XNNPACK packs them.
  explicit WeightsProvider(PagePool& destination);
  // Serves weights that have been packed, for each node in turn.
  explicit WeightsProvider(std::vector<Bytes> packed);
  WeightsProvider(const WeightsProvider&) = delete;

  xnn_weights_cache_t get() { return &callbacks_; }
  bool packs() const { return destination_ != nullptr; }
  Bytes received() const { return packed_.empty() ? Bytes() : packed_[0]; }

  // Call when the runtime has been made.
  void finish();

 private:
  size_t look_up();
  void* reserve(size_t size);

  xnn_weights_cache_provider callbacks_{};
  PagePool* destination_ = nullptr;
  std::vector<Bytes> packed_;
  size_t served_ = 0;
  Pages discarded_;  // Depthwise and transposed convolutions pack before they ask.
};

}  // namespace xg::runtime
