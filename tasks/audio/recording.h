#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <span>
#include <string_view>
#include <vector>

namespace xg::audio {

// Sound as one channel at a model's rate. It is decoded as it is read, so an hour takes no more memory than a minute.
// Its source must outlive it.
class Recording {
 public:
  static Recording of_file(std::string_view file, uint32_t rate);
  static Recording of_samples(std::span<const float> samples, uint32_t own_rate, uint32_t channels, uint32_t rate);

  int64_t length() const { return length_; }
  double seconds_at(int64_t sample) const { return static_cast<double>(std::min(sample, length_)) / rate_; }

  // Fewer than `count` at the end. They last until the next call, which is quickest if it does not start earlier.
  std::span<const float> view(int64_t start, int64_t count);

 private:
  using Reader = std::function<size_t(std::span<float>)>;  // Gives the next samples, or none at the end.

  Recording(std::function<Reader()> open, uint32_t rate);

  std::function<Reader()> open_;
  Reader read_;
  uint32_t rate_;
  int64_t length_ = 0;
  int64_t start_ = 0;  // Of those held.
  std::vector<float> held_;
};

}  // namespace xg::audio
