#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/os/mapped_file.h"
#include "base/status.h"

namespace xg::runtime {

// One model's packed weights in a cache folder. The file appears whole or not at all, so a kill, a full disk or a
// second writer leaves the old one or a new one. Its format is private.
class WeightsCache {
 public:
  // Past either, a write removes the files that have been unused for longest.
  static constexpr size_t kMostFiles = 16;
  static constexpr uint64_t kMostBytes = uint64_t{8} << 30;

  struct Contents {
    MappedFile file;
    std::vector<Bytes> entries;
  };

  // `model` names the file. A file of another `version` is not read, and so gets replaced.
  WeightsCache(std::string folder, std::string_view model, std::string_view version);

  // Checks every byte.
  std::optional<Contents> read() const;
  Status write(std::span<const Bytes> entries) const;

 private:
  void make_room(uint64_t bytes) const;

  std::string folder_;
  std::string name_;
  uint64_t key_;
};

}  // namespace xg::runtime
