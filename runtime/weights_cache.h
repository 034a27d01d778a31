#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/mapped_file.h"
#include "base/status.h"

namespace xg::runtime {

// One model's packed weights in a cache folder. The file appears whole or not at all, so a kill, a full disk or a
// second writer leaves the old one or a new one. Its format is private.
class WeightsCache {
 public:
  struct Contents {
    MappedFile file;
    std::vector<Bytes> entries;
  };

  // `model` names the file. A file from another `machine` is not read, and so gets replaced.
  WeightsCache(std::string folder, std::string_view model, std::string_view machine);

  std::optional<Contents> read() const;
  Status write(std::span<const Bytes> entries) const;

 private:
  std::string folder_;
  std::string path_;
  uint64_t key_;
};

}  // namespace xg::runtime
