#pragma once

// An exact int8 product for CPUs whose byte multiplication saturates.
//
// Real activations are mostly small, so most of their chains (see int8_loops.h) are within budget. The few words that
// break a budget become residues, which are multiplied separately. The length of the chains is chosen for each slab
// from a sample of its rows, and a slab of large values is multiplied as int16 instead. Only the speed depends on the
// choice: every way gives the same sums.

#include "runtime/fast_paths/simd/int8_loops.h"
#include "runtime/kernels/support/parallel.h"

namespace xg::runtime {

class ByteSlab {
 public:
  // `channels` is the number of output channels that each slab meets.
  ByteSlab(const ProductLoops& product, const Int8Loops& loops, int64_t length, int64_t channels, bool is_signed);

  // The depth of a panel for rows of this length, in words.
  static int64_t panel_depth(int64_t length);
  int64_t row_bytes() const { return stride_ * 4; }

  void reserve(ScratchPlan& plan, size_t threads, int64_t rows);
  // `rows` need not say where the prepared words go.
  void prepare(const StepContext& context, size_t thread, ByteRows rows) const;
  // Returns what must still be added to each row's sums, or null.
  const int32_t* multiply(const StepContext& context, size_t thread, const std::byte* panel, Block<int32_t> sums) const;

 private:
  struct Method {
    int64_t chain;  // 0 for int16.
    int64_t residues;
  };

  int64_t choose_chain(const ByteRows& rows, int32_t* row_terms, ChainId* found) const;
  bool extract_residues(const ByteRows& rows, ChainId* found, Residue* residues, Method& method) const;

  const ProductLoops& product_;
  const Int8Loops& loops_;
  int64_t length_;
  int64_t channels_;
  bool is_signed_;
  int64_t depth_;
  int64_t stride_;
  int64_t pair_stride_;
  int64_t most_residues_ = 0;
  ScratchPlan::Array<Method> method_;
  ScratchPlan::Array<int32_t> words_;
  ScratchPlan::Array<int32_t> row_terms_;
  ScratchPlan::Array<ChainId> found_;
  ScratchPlan::Array<Residue> residues_;
  ScratchPlan::Array<int32_t> wide_panel_;
};

}  // namespace xg::runtime
