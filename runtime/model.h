#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/dtype.h"
#include "base/mapped_file.h"
#include "base/status.h"

namespace xg::fb {
struct Method;
}

namespace xg::runtime {

// What a bare XNNGraph payload refers to by a key.
struct NamedConstant {
  std::string_view key;
  Bytes bytes;
};

struct ModelOptions {
  std::string cache_folder;              // Keeps packed weights between processes. Empty for none.
  bool xnnpack_only = false;             // Runs every delegate on XNNPACK, even where a fast path is faster.
  std::vector<NamedConstant> constants;  // Copied when the model is opened.
};

struct AxisInfo {
  int64_t min = 0;  // Equal to max for a fixed axis.
  int64_t max = 0;  // INT64_MAX if unbounded.
  int64_t example = 0;
  std::string text;  // "224", or an expression over the symbols' names.
};

struct QuantizationInfo {
  float scale = 1;
  int32_t zero_point = 0;
  int32_t min = 0;
  int32_t max = 0;
};

struct PortInfo {
  std::string name;
  DType dtype = DType::kF32;
  std::vector<AxisInfo> axes;
  std::optional<QuantizationInfo> quantization;
};

// A validated .xnng file, or bare XNNGraph payload, and its packed weights. Any number of threads may share it.
class Model {
 public:
  using Handle = std::shared_ptr<const Model>;

  static Result<Handle> open(const std::string& path, const ModelOptions& options = {});
  // The descriptor may be closed afterwards.
  static Result<Handle> open(int descriptor, uint64_t offset, uint64_t length, const ModelOptions& options = {});
  // `bytes` must outlive the model, unless they are misaligned and so copied.
  static Result<Handle> open(Bytes bytes, const ModelOptions& options = {});

  virtual ~Model() = default;

  virtual std::span<const PortInfo> inputs() const = 0;
  virtual std::span<const PortInfo> outputs() const = 0;

  // For tools: the method, the data section that its extents count from, and the whole file's checksum test.
  virtual const fb::Method& method() const = 0;
  virtual Bytes data() const = 0;
  virtual Status verify_data() const = 0;
};

}  // namespace xg::runtime
