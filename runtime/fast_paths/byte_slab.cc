#include "runtime/fast_paths/byte_slab.h"

#include <algorithm>
#include <cstring>

#include "base/compiler.h"

namespace xg::runtime {
namespace {

constexpr int64_t kLongestChain = 4;
// Shorter rows do not repay the search.
constexpr int64_t kShortestChainedRow = 64;
constexpr int64_t kSampledRows = 8;

// Cycles for one word of one row against one panel, measured on AVX2.
constexpr double kPairCycles = 2.6;
constexpr std::array<double, kLongestChain + 1> kChainCycles{0, 2.05, 1.6, 0, 1.4};
constexpr double kResidueCycles = 4.5;
constexpr double kExtractionCycles = 45;  // For each chain that is over budget, once for all panels.

// What is left of the budgets of a chain's two halves.
class Budget {
 public:
  explicit Budget(bool is_signed) : highest_(is_signed ? kSignedBudget : UINT8_MAX) {
    positive_.fill(is_signed ? kSignedBudget : kUnsignedBudget);
    negative_.fill(-kSignedBudget);
  }

  // Moves as much of the four values as fits into a word.
  int32_t take(std::array<int32_t, 4>& values) {
    uint32_t word = 0;
    XG_UNROLL_BY(4)
    for (size_t i = 0; i < 4; ++i) {
      const int32_t part = std::max(std::min({values[i], positive_[i / 2], highest_}), negative_[i / 2]);
      positive_[i / 2] -= std::max(part, 0);
      negative_[i / 2] -= std::min(part, 0);
      values[i] -= part;
      word |= (static_cast<uint32_t>(part) & 0xFFU) << (8 * i);
    }
    return static_cast<int32_t>(word);
  }

 private:
  int32_t highest_;
  std::array<int32_t, 2> positive_;
  std::array<int32_t, 2> negative_;
};

}  // namespace

ByteSlab::ByteSlab(const ProductLoops& product, const Int8Loops& loops, int64_t length, int64_t channels,
                   bool is_signed)
    : product_(product),
      loops_(loops),
      length_(length),
      channels_(channels),
      is_signed_(is_signed),
      depth_(panel_depth(length)),
      stride_(spread_stride(depth_)),
      pair_stride_(spread_stride(2 * depth_)) {}

int64_t ByteSlab::panel_depth(int64_t length) {
  return round_up(ceil_div<int64_t>(length, 4), length >= kShortestChainedRow ? kLongestChain : 1);
}

void ByteSlab::reserve(ScratchPlan& plan, size_t threads, int64_t rows) {
  most_residues_ = rows * depth_ / 4 + 1;
  method_ = plan.add<Method>(threads, 1);
  row_terms_ = plan.add<int32_t>(threads, rows);
  wide_panel_ = plan.add<int32_t>(threads, 2 * depth_, product_.panel_width);
  words_ = plan.add<int32_t>(threads, rows, pair_stride_);
  found_ = plan.add<ChainId>(threads, most_residues_ + 16);
  residues_ = plan.add<Residue>(threads, most_residues_);
}

int64_t ByteSlab::choose_chain(const ByteRows& rows, int32_t* row_terms, ChainId* found) const {
  // An odd step, so that the sample does not keep to one column of an image.
  const int64_t step = (rows.count / kSampledRows) | 1;
  ByteRows sample = rows;
  sample.count = ceil_div(rows.count, step);
  sample.source_stride *= step;
  sample.origin_stride *= step;
  loops_.prepare_bytes(sample, row_terms);
  const auto words = static_cast<double>(sample.count * depth_);
  const auto panels = static_cast<double>(ceil_div(channels_, product_.panel_width));
  // Widening a panel costs about as much as one more row.
  double least = kPairCycles * (1 + 1 / static_cast<double>(rows.count));
  int64_t best = 0;
  for (int64_t chain = kLongestChain; chain > 0 && kChainCycles[chain] < least; chain /= 2) {
    const double each = (kResidueCycles + kExtractionCycles * static_cast<double>(chain) / panels) / words;
    const auto limit = std::min(static_cast<int64_t>((least - kChainCycles[chain]) / each) + 1, most_residues_);
    const int64_t excess = loops_.find_excess(sample, chain, found, limit);
    if (excess >= limit) continue;
    least = kChainCycles[chain] + each * static_cast<double>(excess);
    best = chain;
  }
  return best;
}

bool ByteSlab::extract_residues(const ByteRows& rows, ChainId* found, Residue* residues, Method& method) const {
  const int64_t excess = loops_.find_excess(rows, method.chain, found, most_residues_);
  if (excess >= most_residues_) return false;
  const auto width = static_cast<int32_t>(product_.panel_width);
  int64_t count = 0;
  for (const auto [row, first] : std::span(found, excess)) {
    const int8_t* source = rows.source + row * rows.source_stride;
    const int32_t origin = rows.origin(row);
    Budget budget(is_signed_);
    for (int32_t word = first; word < first + method.chain; ++word) {
      std::array<int32_t, 4> values;
      XG_UNROLL_BY(4)
      for (int64_t i = 0; i < 4; ++i) values[i] = word * 4 + i < length_ ? source[word * 4 + i] - origin : 0;
      rows.words[row * rows.stride + word] = budget.take(values);
      while ((values[0] | values[1] | values[2] | values[3]) != 0) {
        if (count == most_residues_) return false;
        residues[count++] = {row * width, word * width, Budget(is_signed_).take(values)};
      }
    }
  }
  method.residues = count;
  return true;
}

void ByteSlab::prepare(const StepContext& context, size_t thread, ByteRows rows) const {
  Method& method = *method_.in(context, thread) = {};
  rows.words = words_.in(context, thread);
  rows.stride = stride_;
  int32_t* row_terms = row_terms_.in(context, thread);
  ChainId* found = found_.in(context, thread);
  if (length_ >= kShortestChainedRow) method.chain = choose_chain(rows, row_terms, found);
  if (method.chain != 0) {
    loops_.prepare_bytes(rows, row_terms);
    if (extract_residues(rows, found, residues_.in(context, thread), method)) return;
  }
  method = {};
  rows.stride = pair_stride_;
  loops_.prepare_pairs(rows);
}

const int32_t* ByteSlab::multiply(const StepContext& context, size_t thread, const std::byte* panel,
                                  Block<int32_t> sums) const {
  const Method method = *method_.in(context, thread);
  const auto* weights = reinterpret_cast<const int32_t*>(panel);
  const Upcoming upcoming{weights + depth_ * product_.panel_width, depth_ * product_.panel_width * 4};
  if (method.chain == 0) {
    const int64_t depth = ceil_div<int64_t>(length_, 4);
    int32_t* wide = wide_panel_.in(context, thread);
    loops_.widen_panel(weights, depth, is_signed_, wide);
    product_.multiply_pairs({words_.in(context, thread), pair_stride_, wide, 2 * depth, upcoming}, sums);
    return nullptr;
  }
  loops_.multiply_chains({words_.in(context, thread), stride_, weights, depth_, upcoming}, method.chain, is_signed_,
                         sums.rows, sums.data);
  loops_.add_residues(residues_.in(context, thread), method.residues, is_signed_, weights, sums.data);
  return is_signed_ ? row_terms_.in(context, thread) : nullptr;
}

}  // namespace xg::runtime
