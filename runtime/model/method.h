#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "base/os/mapped_file.h"
#include "base/status.h"
#include "runtime/model/late_sizes.h"
#include "runtime/model/ports.h"

namespace xg::schema {
struct Container;
}

namespace xg::runtime {

class ConstantStore;
class PagedTable;
struct Delegate;

// An input that the model writes to, such as a cache. One step copies it to the output of its name, and no other reads
// it.
struct CarriedInput {
  size_t input;
  uint32_t output_buffer;
  uint32_t step;
};

// One of a model's programs, or a body that one of them runs, validated.
class Method {
 public:
  Method(const fb::Method& table, std::vector<PortInfo> ports, LateSizes late);
  Method(Method&& other) noexcept;
  ~Method();

  static Result<Method> load(const schema::Container& container, const fb::Method& table, ConstantStore& store,
                             bool xnnpack_only, bool is_body);
  // Takes out of the file all that its steps read without packing.
  Status keep_constants(const schema::Container& container, ConstantStore& store);

  const fb::Method& table() const { return table_; }
  std::string_view name() const;
  const LateSizes& late() const { return late_; }
  bool is_late_buffer(uint32_t buffer) const;
  std::span<const PortInfo> ports() const { return ports_; }  // The inputs, and then the outputs.
  std::span<const PortInfo> inputs() const;
  std::span<const PortInfo> outputs() const { return std::span(ports_).subspan(inputs().size()); }
  std::span<const CarriedInput> carried_inputs() const { return carried_inputs_; }
  const CarriedInput* carried_in(uint32_t buffer) const;  // Or null.

  // By step, and null for a kernel step.
  std::span<const std::unique_ptr<Delegate>> delegates() const { return delegates_; }
  // The contents of a constant buffer, or those that a state buffer starts with.
  Bytes contents(size_t buffer) const { return contents_[buffer]; }
  const PagedTable* paged(size_t buffer) const { return paged_[buffer]; }  // Null if they are all there.

 private:
  void find_carried_inputs();

  const fb::Method& table_;
  std::vector<PortInfo> ports_;
  LateSizes late_;
  std::vector<std::unique_ptr<Delegate>> delegates_;
  std::vector<CarriedInput> carried_inputs_;
  std::vector<Bytes> contents_;
  std::vector<const PagedTable*> paged_;
};

}  // namespace xg::runtime
