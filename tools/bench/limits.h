#pragma once

// How fast this machine can do arithmetic and read memory, measured on the spot.

#include <cstddef>
#include <map>

namespace xg::tools {

class MachineLimits {
 public:
  explicit MachineLimits(size_t threads);

  // A second, with a multiply-add as two, in the instructions of our own kernels.
  double operations(bool on_bytes) const { return on_bytes ? byte_operations_ : float_operations_; }
  // A second, when this many are read over and over.
  double bytes(double footprint);

 private:
  size_t threads_;
  double float_operations_;
  double byte_operations_;
  std::map<size_t, double> bytes_;  // By footprint.
};

}  // namespace xg::tools
