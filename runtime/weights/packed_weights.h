#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "base/os/mapped_file.h"
#include "base/os/pages.h"

namespace xg::xnn {
struct Node;
}

namespace xg::runtime {

class ThreadPool;
class WeightsCache;
struct Delegate;
struct Unit;

// A model's weights in the forms that XNNPACK and the fast paths read: one entry for each distinct set of them,
// whichever steps and methods use it.
class PackedWeights {
 public:
  // Numbers the delegate's entries. It must outlive this.
  void add(Delegate& delegate);

  // Fills the entries, and gives the source's pages back to the system as it goes. One of the threads first calls
  // `verify`, whose failure comes before any other.
  Status pack(const MappedFile& source, ThreadPool& pool, const std::function<Status()>& verify);
  // False if the cache has nothing that fits.
  bool load(const WeightsCache& cache);
  // Fails if the entries lie in a file of the cache, and something has written to that.
  Status check_unchanged() const;

  // Says which path packs each entry.
  std::string layout() const;
  bool empty() const { return jobs_.empty(); }
  std::span<const Bytes> entries() const { return entries_; }

 private:
  struct Job {
    const Delegate* delegate;
    const Unit* unit;
    const xnn::Node* node;  // Null for a fast path, which packs the whole unit.
  };

  uint32_t number(std::string identity, const Job& job, uint64_t expected_bytes);
  Result<Bytes> pack_node(const Job& job, const MappedFile& source);
  Result<Bytes> pack_fast_path(const Job& job, const MappedFile& source);

  std::vector<Job> jobs_;
  std::unordered_map<std::string, uint32_t> numbers_;
  uint64_t expected_bytes_ = 0;
  std::vector<Bytes> entries_;
  PagePool memory_;
  MappedFile cached_;
};

}  // namespace xg::runtime
