#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/dtype.h"

namespace xg::fb {
struct Method;
}

namespace xg::runtime {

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
  std::string role;
};

// The inputs, then the outputs. `example` is the size table at the export's example.
std::vector<PortInfo> describe_ports(const fb::Method& method, std::span<const int64_t> example);

}  // namespace xg::runtime
