#pragma once

// The inner loops of the float32 kernels. They may read up to a vector past the end of an array.

#include <cstddef>
#include <cstdint>

namespace xg::runtime {

// The numbers are those of the schema's NormalizeOp.
enum class Normalizer : uint8_t { kSoftmax, kLogSoftmax, kLayer, kRms };

struct Normalization {
  Normalizer kind;
  float epsilon;
  int64_t length;
  const float* weight;  // Contiguous or null, as is the bias.
  const float* bias;
};

// A tile of a product has this many rows, and up to this many vectors of columns.
inline constexpr int64_t kTileRows = 4;
inline constexpr int64_t kTileVectors = 3;

// c = c * keep + a x b. Both `rows` and `columns` are rounded up to whole tiles and vectors, for which c has room.
struct Product {
  int64_t rows;
  int64_t columns;
  int64_t depth;
  const float* a;
  int64_t a_row_stride;
  int64_t a_depth_stride;
  const float* b;  // Rows are contiguous, as are those of c.
  int64_t b_stride;
  float* c;
  int64_t c_stride;
  const float* keep;  // A factor for each column, or null for 0.
};

// out[i * out_stride + j] is the dot product of left row i and right row j. `out` has room for right rows in fours.
struct DotProducts {
  int64_t depth;
  const float* left;
  int64_t left_rows;
  int64_t left_stride;
  const float* right;
  int64_t right_rows;
  int64_t right_stride;
  float* out;
  int64_t out_stride;
};

// The running state of a softmax over keys, one lane for each query.
struct RunningSoftmax {
  float* largest;
  float* total;
  float* keep;  // The factor by which the latest keys shrank what came before.
};

// The keys of a mask row that are not hidden lie in [begin, end). In a plain row, the mask does nothing to those.
struct VisibleKeys {
  int64_t begin;
  int64_t end;
  bool plain;
};

// One row of a quantized weight.
struct QuantizedRow {
  const uint8_t* values;
  bool nibbles;
  int64_t length;
  int64_t group;
  const float* scales;
  const float* zero_points;  // May be null.
};

struct FloatLoops {
  int64_t lanes;

  // One contiguous line. `from` may be `to`.
  void (*normalize_line)(const Normalization& how, const float* from, float* to);
  // `count` lines side by side, whose elements are the strides apart.
  void (*normalize_across)(const Normalization& how, int64_t count, const float* from, int64_t from_stride, float* to,
                           int64_t to_stride);
  void (*rotate)(const float* x, const float* cos, const float* sin, int64_t length, bool interleaved, float* to);

  void (*multiply)(const Product& product);
  void (*dot)(const DotProducts& products);
  void (*scale)(const float* from, float factor, int64_t count, float* to);
  bool (*all_finite)(const float* values, int64_t count);
  void (*dequantize)(const QuantizedRow& row, float* to);

  // Replaces scores by their exponentials, less the largest, and returns the sum of those: 0 if all scores are -inf.
  float (*exponentiate)(float* scores, int64_t count);
  // The same for scores [keys][stride] whose columns are queries, continuing from earlier keys.
  void (*exponentiate_across)(float* scores, int64_t keys, int64_t queries, int64_t stride,
                              const RunningSoftmax& state);
  // Sets such scores to -inf, unless begin[query] <= key < end[query].
  void (*hide_across)(float* scores, int64_t keys, int64_t queries, int64_t stride, const float* begin,
                      const float* end);
  // A number up to `hidden` hides its key.
  VisibleKeys (*scan_bool_mask)(const uint8_t* mask, int64_t count, uint8_t hidden);
  VisibleKeys (*scan_float_mask)(const float* mask, int64_t count, float hidden);
};

const FloatLoops& float_loops();

}  // namespace xg::runtime
