#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "base/mapped_file.h"
#include "runtime/delegate/delegate.h"
#include "runtime/pages.h"
#include "runtime/weights_cache.h"

struct pthreadpool;

namespace xg::runtime {

// A model's weights in the forms that XNNPACK and the fast paths read: one entry for each distinct set of them.
class PackedWeights {
 public:
  // Numbers the delegate's entries. It must outlive this.
  void add(Delegate& delegate);

  // Fills the entries, and gives the source's pages back to the system as it goes.
  Status pack(const MappedFile& source, pthreadpool* pool);
  // False if the cache has nothing that fits.
  bool load(const WeightsCache& cache);

  bool empty() const { return jobs_.empty(); }
  std::span<const Bytes> entries() const { return entries_; }

 private:
  struct Job {
    const Delegate* delegate;
    const xnn::Node* quantizer;  // Of the node's input, if that is qdint8.
    const xnn::Node* node;       // Null for a fast path.
  };

  uint32_t number(std::string identity, const Job& job, uint64_t expected_bytes);
  Result<Bytes> pack_node(const Job& job, const MappedFile& source);
  Result<Bytes> pack_fast_path(const Delegate& delegate, const MappedFile& source);

  std::vector<Job> jobs_;
  std::unordered_map<std::string, uint32_t> numbers_;
  uint64_t expected_bytes_ = 0;
  std::vector<Bytes> entries_;
  PagePool memory_;
  MappedFile cached_;
};

}  // namespace xg::runtime
