#pragma once

#include <xnngraph/xnngraph.h>

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "base/os/mapped_file.h"
#include "base/status.h"
#include "runtime/constant_store.h"
#include "runtime/model/method.h"
#include "runtime/weights/packed_weights.h"
#include "schema/program/container.h"

namespace xg::fb {
struct Blob;
}

namespace xg::runtime {

using ModelOptions = xnng_model_options;  // Its struct_size is not read here.

// A validated .xnng file, or bare XNNGraph payload, and its weights. Any number of threads may share it.
//
// Opening reads the programs. The first session has the weights checked, and packed or copied. From then on only
// read_blob() reads the file, so it does not matter to a session what becomes of it.
class Model {
 public:
  using Handle = std::shared_ptr<const Model>;

  static Result<Handle> open(const std::string& path, const ModelOptions& options = {});
  // The descriptor may be closed afterwards.
  static Result<Handle> open(int descriptor, uint64_t offset, uint64_t length, const ModelOptions& options = {});
  // `bytes` must outlive the model.
  static Result<Handle> open(Bytes bytes, const ModelOptions& options = {});

  std::span<const Method> methods() const { return std::span(methods_).first(method_count_); }
  std::span<const Method> bodies() const { return std::span(methods_).subspan(method_count_); }
  // These three are of the first method.
  std::span<const PortInfo> inputs() const { return methods_[0].inputs(); }
  std::span<const PortInfo> outputs() const { return methods_[0].outputs(); }
  const fb::Method& method() const { return methods_[0].table(); }

  Result<size_t> find_method(std::string_view name) const;

  // Fails, naming it, if the application has not provided it.
  Result<const xnng_custom_operator*> find_custom_operator(std::string_view name) const;
  Status check_custom_operators() const;

  const fb::Program& program() const { return *container_.program; }
  // Null if there is none.
  const fb::Blob* find_blob(std::string_view name) const;
  // Copies a blob out of the file, and checks it.
  Status read_blob(const fb::Blob& blob, std::byte* destination) const;
  // Equal only for equal files.
  std::array<uint64_t, 2> identity() const {
    return {container_.header.data_checksum, container_.header.program_checksum};
  }

  // For tools: the data section that extents count from, which lies in the file.
  Bytes data() const { return container_.data; }
  Status verify_data() const;

  // The first caller takes the weights out of the file, on its own threads, or from the cache. Others wait for it.
  Result<const PackedWeights*> load_weights(ThreadPool& pool) const;

 private:
  // `file` holds `bytes`, or else the caller does. `path` may be empty.
  static Result<Handle> load(MappedFile file, Bytes bytes, const std::string& path, const ModelOptions& options);
  Status open_file(Bytes bytes);
  Status open_payload(Bytes bytes, std::span<const xnng_named_constant> constants);
  Status read_methods();
  Status obtain_weights(ThreadPool& pool) const;

  ModelOptions options_{};  // Without its pointers, which need not outlive open().
  std::string cache_folder_;
  std::string path_;
  std::map<std::string, xnng_custom_operator, std::less<>> custom_operators_;
  size_t method_count_ = 0;
  MappedFile file_;
  Pages copy_;  // Of a bare payload and its constants.
  std::vector<std::byte> payload_program_;
  schema::Container container_;

  mutable std::mutex loading_;  // Guards the rest until the weights are loaded.
  mutable bool has_weights_ = false;
  mutable ConstantStore store_{file_};
  mutable std::vector<Method> methods_;  // And then the bodies.
  mutable PackedWeights weights_;
};

}  // namespace xg::runtime
