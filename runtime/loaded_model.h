#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "runtime/constant_store.h"
#include "runtime/delegate/delegate.h"
#include "runtime/model.h"
#include "runtime/packed_weights.h"
#include "schema/container.h"

namespace xg::runtime {

// The one kind of Model, as its sessions see it.
class LoadedModel final : public Model {
 public:
  // `file` holds `bytes`, or else the caller does.
  static Result<Handle> load(MappedFile file, Bytes bytes, const ModelOptions& options);

  std::span<const PortInfo> inputs() const override;
  std::span<const PortInfo> outputs() const override { return std::span(ports_).subspan(inputs().size()); }
  const fb::Method& method() const override { return *container_.method; }
  Bytes data() const override { return container_.data; }
  Status verify_data() const override;

  // Null for a kernel step.
  const Delegate* delegate(size_t step) const { return delegates_[step].get(); }
  // The contents of a constant buffer, or those that a state buffer starts with.
  Bytes contents(size_t buffer) const { return contents_[buffer]; }

  // The first caller packs the weights, on its own threads, or maps them from the cache. Others wait for it.
  Result<std::span<const Bytes>> packed_weights(pthreadpool* pool) const;
  // Gives back the pages of the data section, which are read again when they are needed.
  void release_data() const { file_.release(container_.data); }

 private:
  Status open_file(MappedFile file, Bytes bytes);
  Status open_payload(Bytes bytes);
  Status read_method();
  Status load_step(uint32_t index, std::span<const int64_t> example);
  Status obtain_weights(pthreadpool* pool) const;

  ModelOptions options_;
  MappedFile file_;
  Pages copy_;  // Of a misaligned file, or of a bare payload and its constants.
  std::vector<std::byte> payload_program_;
  schema::Container container_;
  std::vector<PortInfo> ports_;
  ConstantStore store_;
  std::vector<Bytes> contents_;
  std::vector<std::unique_ptr<Delegate>> delegates_;
  size_t delegated_values_ = 0;

  mutable std::mutex packing_;
  mutable bool is_packed_ = false;
  mutable PackedWeights weights_;
};

}  // namespace xg::runtime
