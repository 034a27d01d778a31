#pragma once

// Steps whose results have sizes that only running them shows. They keep the results until ResultOf steps copy them.

#include <memory>
#include <vector>

#include "base/os/mapped_file.h"
#include "runtime/step.h"
#include "schema/program/program_generated.h"

namespace xg::runtime {

inline bool holds_results(const fb::Step& step) {
  const fb::Work kind = step.work_type();
  return kind == fb::Work::Branch || kind == fb::Work::Loop || kind == fb::Work::Custom;
}

inline Bytes dense_bytes(const TensorView& view) {
  return {view.data, static_cast<size_t>(view.elements()) * size_of(view.dtype)};
}

class ResultHolder : public Step {
 public:
  std::span<const TensorView> results() const { return results_; }  // Dense.

 protected:
  void add_result(DType dtype, size_t rank) { results_.push_back({.dtype = dtype, .rank = static_cast<int>(rank)}); }
  TensorView& result(size_t index) { return results_[index]; }
  // For resize(): that the inputs are dense, and that the output suits the results.
  Status check_operands(const StepContext& context) const;
  // Ends run().
  void write_shapes(const StepContext& context, int64_t count) const;

 private:
  std::vector<TensorView> results_;
};

Result<std::unique_ptr<Step>> make_result_of(const ResultHolder& holder, size_t index);

}  // namespace xg::runtime
