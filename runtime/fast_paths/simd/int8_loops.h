#pragma once

#include "runtime/fast_paths/simd/product_loops.h"

namespace xg::runtime {

// The fastest byte product without VNNI keeps its sums in 16 bits, and so is exact only for small inputs. A chain is
// the run of words whose products are summed in 16 bits before they are widened. Each half of a word has its own sum,
// and the input bytes that feed it must stay within a budget, whatever the weights are.
inline constexpr int32_t kUnsignedBudget = 256;  // Of their sum, with signed weights.
inline constexpr int32_t kSignedBudget = 126;    // Of the positive and of the negative ones, with unsigned weights.

// The bytes of one factor are unsigned, and those of the other signed. Rows are taken relative to their origin.
struct ByteRows {
  const int8_t* source;
  int64_t source_stride;
  int64_t length;
  int64_t count;
  bool is_signed;
  const RowQuantization* origins;  // One for each row, or for all if the stride is 0.
  int64_t origin_stride;
  int32_t* words;  // The prepared rows, padded with zeros to a multiple of 64 bytes.
  int64_t stride;

  int32_t origin(int64_t row) const { return origins[row * origin_stride].zero_point; }
};

struct ChainId {
  int32_t row;
  int32_t word;
};

// A word that was taken out of its chain, to be multiplied on its own.
struct Residue {
  int32_t sums;  // Offsets in words: of its row's sums, and of its weights in the panel.
  int32_t weights;
  int32_t word;
};

// One pixel, or a run of pixels whose windows lie `step` bytes apart.
struct DepthwiseRun {
  const int8_t* const* taps;  // One more, which is only read, if their count is odd.
  int64_t tap_count;
  int64_t step;
  int64_t pixels;
  int64_t channels;
  const std::byte* panels;  // Each holds biases, scales, and then the weights of each pair of taps as int16.
  Int8Range range;
  int8_t* out;
};

struct Int8Loops {
  // Signed bytes saturate. For signed rows, `row_terms` receives what makes up for the weights' offset of 128.
  void (*prepare_bytes)(const ByteRows& rows, int32_t* row_terms);
  // Lists the prepared chains that are over budget. Gives up once it has found `limit`, and may list 16 more.
  int64_t (*find_excess)(const ByteRows& rows, int64_t chain, ChainId* found, int64_t limit);
  // Chains have 1, 2 or 4 words, and divide the depth.
  void (*multiply_chains)(const Factors& factors, int64_t chain, bool signed_rows, int64_t rows, int32_t* sums);
  void (*add_residues)(const Residue* residues, int64_t count, bool signed_rows, const int32_t* panel, int32_t* sums);

  // The exact alternative for any input: both factors as int16, for ProductLoops::multiply_pairs.
  void (*prepare_pairs)(const ByteRows& rows);
  void (*widen_panel)(const int32_t* panel, int64_t words, bool is_unsigned, int32_t* to);

  // Channels lie as interleaved_lane() says.
  void (*convolve_depthwise)(const DepthwiseRun& run);
};

const Int8Loops& int8_loops();

}  // namespace xg::runtime
