// Attention works on tiles of the queries that share a key head, so that keys and values are read once for each tile.
// In a wide tile each query has a lane, and keys come a block at a time under a running softmax. A decoding step has
// too few queries to fill the lanes; its vectors run along the channels and the keys instead. A narrow tile's rows
// do not depend on each other, to the last bit, so a cache gets those however many tokens a call has.

#include <atomic>
#include <limits>
#include <optional>

#include "runtime/kernels/attention_mask.h"
#include "runtime/kernels/attention_rows.h"
#include "runtime/kernels/kernels.h"
#include "runtime/kernels/support/operands.h"
#include "runtime/kernels/support/strided_copy.h"

namespace xg::runtime {
namespace {

constexpr int64_t kWidestTile = 16 * kTileVectors;
constexpr int64_t kNarrowTile = 24;
constexpr float kInfinity = std::numeric_limits<float>::infinity();

struct Tile {
  int64_t count = 0;
  std::array<QueryId, kWidestTile> queries;
  std::array<VisibleKeys, kWidestTile> visible;
  int64_t begin = 0;  // The keys that any query sees.
  int64_t end = 0;
  AttentionRows::Head keys;
  AttentionRows::Head values;
  std::optional<bool> may_skip;  // Whether the head's hidden keys can be left unread, once that has been asked.
};

class AttentionKernel final : public Step {
 public:
  explicit AttentionKernel(const fb::Attention& attention)
      : scale_(attention.scale() / (attention.soft_cap() != 0 ? attention.soft_cap() : 1)),
        soft_cap_(attention.soft_cap()),
        sinks_(attention.sinks()),
        hidden_rows_are_nan_(attention.hidden_rows_are_nan()),
        mask_(attention.causal(), attention.mask_replaces()) {}

  Result<size_t> resize(const StepContext& context) override {
    XG_TRY(validate(context));
    if (context.outputs[0].elements() == 0) return size_t{0};
    const TensorView& query = context.inputs[kQuery];
    const TensorView& value = context.inputs[kValue];
    batches_ = query.sizes[0];
    tokens_ = query.sizes[2];
    depth_ = query.sizes[3];
    groups_ = value.sizes[1];
    keys_ = value.sizes[2];
    channels_ = value.sizes[3];
    heads_per_group_ = query.sizes[1] / groups_;
    for (int axis = 0; axis < 4; ++axis) {
      strides_[kQuery][axis] = stride_of(query, axis);
      strides_[kOutput][axis] = stride_of(context.outputs[0], axis);
    }

    const int64_t queries = heads_per_group_ * tokens_;
    wide_ = !value.is_state && !has_sinks() && queries >= std::max<int64_t>(loops_.lanes * 3 / 4 + 1, 7);
    tile_ = wide_ ? loops_.lanes * kTileVectors : std::min(queries, kNarrowTile);
    tiles_ = ceil_div(queries, tile_);
    score_stride_ = wide_ ? tile_ : round_up<int64_t>(keys_ + 1, 16);
    result_stride_ = wide_ ? tile_ : round_up(channels_, loops_.lanes);

    ScratchPlan plan;
    mask_.resize(context, has_mask(context), plan);
    queries_ = plan.add<float>(context.threads, 2 * tile_, depth_);
    scores_ = plan.add<float>(context.threads, wide_ ? kKeyBlock : tile_, score_stride_);
    results_ = plan.add<float>(context.threads, round_up(wide_ ? channels_ : tile_, kTileRows), result_stride_);
    finished_ = plan.add<float>(context.threads, tile_, channels_);
    const int64_t readings = ceil_div(tile_, kTileRows);
    key_rows_.resize(context, kKey, context.inputs.size() - 2, readings, tiles_, plan);
    value_rows_.resize(context, kValue, context.inputs.size() - 1, readings, tiles_, plan);
    return plan.bytes();
  }

  Status run(const StepContext& context) override {
    mask_.scan(context);
    scores_made_.store(0, std::memory_order_relaxed);
    const double cycles =
        static_cast<double>(tile_) * static_cast<double>(keys_) * static_cast<double>(depth_ + channels_) / 8;
    const auto work = [&](int64_t begin, int64_t end, size_t thread) {
      Tile tile;
      int64_t scores = 0;
      for (int64_t task = begin; task < end; ++task) {
        const int64_t batch = task / tiles_ / groups_;
        const int64_t group = task / tiles_ % groups_;
        if (task == begin || task % tiles_ == 0) {
          tile.keys = key_rows_.head(context, batch, group, thread);
          tile.values = value_rows_.head(context, batch, group, thread);
          tile.may_skip.reset();
        }
        list_queries(context, batch, group, task % tiles_ * tile_, tile, thread);
        scores += tile.count * (tile.end - tile.begin);
        if (wide_) {
          attend_wide(context, tile, thread);
        } else {
          attend_narrow(context, tile, thread);
        }
      }
      scores_made_.fetch_add(scores, std::memory_order_relaxed);
    };
    parallel_for(context, batches_ * groups_ * tiles_, cycles, work);
    return {};
  }

  double operations() const override {
    return 2.0 * static_cast<double>(scores_made_) * static_cast<double>(depth_ + channels_);
  }

  // Judged by how many keys the average query sees.
  int64_t most_touched(const StepContext& context, size_t operand) const override {
    if (operand != kKey && operand != kValue) return INT64_MAX;
    return scores_made_ / (heads_per_group_ * tokens_) * last_size(context.inputs[operand]);
  }

 private:
  enum Operand : uint8_t { kQuery, kKey, kValue, kOutput };

  static bool has_mask(const StepContext& context) { return context.inputs.size() % 2 == 0; }
  bool has_sinks() const { return sinks_ != nullptr && sinks_->size() > 0; }

  Status validate(const StepContext& context) const {
    XG_TRY(expect_counts(context, 3, 6));
    const TensorView& query = context.inputs[kQuery];
    const TensorView& key = context.inputs[kKey];
    const TensorView& value = context.inputs[kValue];
    const TensorView& output = context.outputs[0];
    const int64_t batches = query.sizes[0];
    const int64_t heads = query.sizes[1];
    const int64_t groups = value.sizes[1];
    XG_TRY(
        expect(context,
               is_f32(query) && is_f32(output) && query.rank == 4 && value.rank == 4 && value.sizes[0] == batches &&
                   (groups > 0 ? heads % groups == 0 : heads == 0) &&
                   has_shape(key, {batches, groups, value.sizes[2], query.sizes[3]}) &&
                   has_shape(output, {batches, heads, query.sizes[2], value.sizes[3]}),
               "attention takes float32 [B, H, S, D], then [B, G, T, D] and [B, G, T, E], where G divides H, and gives "
               "[B, H, S, E]"));
    const bool has_scales = context.inputs.size() > 4;
    const auto is_stored = [&](const TensorView& rows, const TensorView& scales) {
      if (!has_scales) return is_f32(rows) || is_half(rows.dtype);
      return rows.dtype == DType::kI8 && is_f32(scales) && has_shape(scales, {batches, groups, value.sizes[2], 1});
    };
    XG_TRY(expect(context, is_stored(key, context.inputs.end()[-2]) && is_stored(value, context.inputs.back()),
                  "keys and values are floats of 32 or 16 bits, or int8 with float32 scales [B, G, T, 1]"));
    XG_TRY(expect(context, !has_sinks() || sinks_->size() == heads, "attention needs a sink for each head"));
    const TensorView& mask = context.inputs[has_mask(context) ? 3 : 0];
    return expect(context,
                  !has_mask(context) || ((is_f32(mask) || mask.dtype == DType::kBool) &&
                                         has_shape(mask, {batches, heads, query.sizes[2], value.sizes[2]})),
                  "an attention mask is bool or float32 [B, H, S, T]");
  }

  int64_t offset(Operand operand, QueryId row) const {
    return row.batch * strides_[operand][0] + row.head * strides_[operand][1] + row.token * strides_[operand][2];
  }

  // The heads of one token are neighbours, because they mostly see the same keys.
  void list_queries(const StepContext& context, int64_t batch, int64_t group, int64_t first, Tile& tile,
                    size_t thread) const {
    tile.count = std::min(tile_, heads_per_group_ * tokens_ - first);
    tile.begin = keys_;
    tile.end = 0;
    int64_t head = first % heads_per_group_;
    int64_t token = first / heads_per_group_;
    for (int64_t i = 0; i < tile.count; ++i) {
      const QueryId query{batch, group * heads_per_group_ + head, token};
      const VisibleKeys visible = mask_.visible(context, query);
      tile.queries[i] = query;
      tile.visible[i] = visible;
      head = head + 1 == heads_per_group_ ? 0 : head + 1;
      token += head == 0 ? 1 : 0;
      if (visible.end == 0) continue;
      tile.begin = std::min(tile.begin, visible.begin);
      tile.end = std::max(tile.end, visible.end);
    }
    tile.begin = std::min(tile.begin, tile.end);
    if (!wide_) tile.begin -= tile.begin % kKeyBlock;  // So the blocks of a sum are the same in every tile.

    const auto skips = [&](const VisibleKeys& keys) { return keys.begin > 0 || keys.end < keys_; };
    if (std::none_of(tile.visible.data(), tile.visible.data() + tile.count, skips)) return;
    if (!tile.may_skip) {
      tile.may_skip =
          key_rows_.is_harmless(context, tile.keys, thread) && value_rows_.is_harmless(context, tile.values, thread);
    }
    if (*tile.may_skip) return;
    for (int64_t i = 0; i < tile.count; ++i) tile.visible[i] = mask_.unskipped(tile.queries[i]);
    tile.begin = 0;
    tile.end = keys_;
  }

  void cap(float* scores, int64_t count) const {
    if (soft_cap_ == 0) return;
    tanh_(scores, scores, nullptr, nullptr, count);
    loops_.scale(scores, soft_cap_, count, scores);
  }

  // As [query][depth].
  float* scaled_queries(const StepContext& context, const Tile& tile, size_t thread) const {
    float* queries = queries_.in(context, thread);
    for (int64_t i = 0; i < tile.count; ++i) {
      const float* query = context.inputs[kQuery].as<const float>() + offset(kQuery, tile.queries[i]);
      float* row = queries + i * depth_;
      loops_.scale(contiguous(query, strides_[kQuery][3], depth_, row), scale_, depth_, row);
    }
    return queries;
  }

  void write_row(const StepContext& context, QueryId query, float* result, float total) const {
    if (total == 0) std::fill_n(result, channels_, hidden_rows_are_nan_ ? std::numeric_limits<float>::quiet_NaN() : 0);
    float* target = context.outputs[0].as<float>() + offset(kOutput, query);
    const int64_t stride = strides_[kOutput][3];
    loops_.scale(result, total == 0 ? 1 : 1 / total, channels_, stride == 1 ? target : result);
    if (stride != 1) copy_line(sizeof(float), channels_, result, 1, target, stride);
  }

  void attend_narrow(const StepContext& context, const Tile& tile, size_t thread) const {
    const float* queries = scaled_queries(context, tile, thread);
    float* scores = scores_.in(context, thread);
    float* results = results_.in(context, thread);
    const int64_t keys = tile.end - tile.begin;
    for (int64_t done = 0; done < keys; done += kKeyBlock) {
      const int64_t count = std::min(kKeyBlock, keys - done);
      value_rows_.prefetch(tile.values, tile.begin + done, count);  // Between two tokens the weights push them out.
      const auto [block, stride] = key_rows_.block(context, tile.keys, tile.begin + done, count, thread);
      loops_.dot({depth_, queries, tile.count, depth_, block, count, stride, scores + done, score_stride_});
    }
    std::array<float, kWidestTile> totals;
    for (int64_t i = 0; i < tile.count; ++i) {
      float* row = scores + i * score_stride_;
      const VisibleKeys& visible = tile.visible[i];
      cap(row, keys);
      if (!visible.plain) mask_.apply(context, tile.queries[i], tile.begin, keys, row, 1);
      const int64_t end = std::max<int64_t>(visible.end - tile.begin, 0);
      const int64_t begin = std::clamp<int64_t>(visible.begin - tile.begin, 0, end);
      if (has_sinks()) row[end] = sinks_->Get(tile.queries[i].head);
      totals[i] = loops_.exponentiate(row + begin, end - begin + (has_sinks() ? 1 : 0));
      std::fill(row, row + begin, 0.0F);
      std::fill(row + end, row + keys, 0.0F);
    }
    float* ones = finished_.in(context, thread);
    std::fill_n(ones, keys > kKeyBlock ? channels_ : 0, 1.0F);
    for (int64_t done = 0; done < keys; done += kKeyBlock) {
      const int64_t count = std::min(kKeyBlock, keys - done);
      const auto [block, stride] = value_rows_.block(context, tile.values, tile.begin + done, count, thread);
      loops_.multiply({tile.count, channels_, count, scores + done, score_stride_, 1, block, stride, results,
                       result_stride_, done == 0 ? nullptr : ones});
    }
    if (keys == 0) std::fill_n(results, tile.count * result_stride_, 0.0F);
    for (int64_t i = 0; i < tile.count; ++i)
      write_row(context, tile.queries[i], results + i * result_stride_, totals[i]);
  }

  void mask_wide(const StepContext& context, const Tile& tile, int64_t first, int64_t keys, float* scores) const {
    alignas(64) std::array<float, kWidestTile> begin{};
    alignas(64) std::array<float, kWidestTile> end{};
    bool cuts = false;
    for (int64_t i = 0; i < tile.count; ++i) {
      const VisibleKeys& visible = tile.visible[i];
      if (!visible.plain) mask_.apply(context, tile.queries[i], first, keys, scores + i, tile_);
      begin[i] = static_cast<float>(visible.begin - first);
      end[i] = static_cast<float>(visible.end - first);
      cuts = cuts || visible.begin > first || visible.end < first + keys;
    }
    if (cuts) loops_.hide_across(scores, keys, tile.count, tile_, begin.data(), end.data());
  }

  void attend_wide(const StepContext& context, const Tile& tile, size_t thread) const {
    float* rows = scaled_queries(context, tile, thread);
    float* queries = rows + tile_ * depth_;
    const int64_t lanes = round_up(tile.count, loops_.lanes);
    std::fill(rows + tile.count * depth_, rows + lanes * depth_, 0.0F);
    copy_plane(sizeof(float), lanes, depth_, rows, {depth_, 1}, queries, {1, tile_});

    float* scores = scores_.in(context, thread);
    float* results = results_.in(context, thread);
    alignas(64) std::array<float, kWidestTile> largest;
    alignas(64) std::array<float, kWidestTile> totals{};
    alignas(64) std::array<float, kWidestTile> keep;
    largest.fill(-kInfinity);
    const bool unmasked = std::all_of(
        tile.visible.data(), tile.visible.data() + tile.count,
        [&](const VisibleKeys& keys) { return keys.plain && keys.begin == tile.begin && keys.end == tile.end; });
    for (int64_t first = tile.begin; first < tile.end; first += kKeyBlock) {
      const int64_t keys = std::min(kKeyBlock, tile.end - first);
      const auto [key_block, key_stride] = key_rows_.block(context, tile.keys, first, keys, thread);
      loops_.multiply({keys, tile.count, depth_, key_block, key_stride, 1, queries, tile_, scores, tile_, nullptr});
      cap(scores, keys * tile_);
      if (!unmasked) mask_wide(context, tile, first, keys, scores);
      loops_.exponentiate_across(scores, keys, tile.count, tile_, {largest.data(), totals.data(), keep.data()});
      const auto [value_block, value_stride] = value_rows_.block(context, tile.values, first, keys, thread);
      loops_.multiply({channels_, tile.count, keys, value_block, 1, value_stride, scores, tile_, results, tile_,
                       first == tile.begin ? nullptr : keep.data()});
    }
    float* finished = finished_.in(context, thread);
    copy_plane(sizeof(float), lanes, channels_, results, {1, tile_}, finished, {channels_, 1});
    for (int64_t i = 0; i < tile.count; ++i) write_row(context, tile.queries[i], finished + i * channels_, totals[i]);
  }

  const FloatLoops& loops_ = float_loops();
  MapLoop tanh_ = map_loop(fb::MapOp::Tanh, DType::kF32);
  float scale_;
  float soft_cap_;
  const flatbuffers::Vector<float>* sinks_;
  bool hidden_rows_are_nan_;
  AttentionMask mask_;
  AttentionRows key_rows_;
  AttentionRows value_rows_;

  int64_t batches_ = 0;
  int64_t groups_ = 0;
  int64_t heads_per_group_ = 0;
  int64_t tokens_ = 0;
  int64_t keys_ = 0;
  int64_t depth_ = 0;
  int64_t channels_ = 0;
  std::array<std::array<int64_t, 4>, 4> strides_{};

  std::atomic<int64_t> scores_made_ = 0;  // In the last run, for the profile.

  bool wide_ = false;
  int64_t tile_ = 0;   // Queries in a tile.
  int64_t tiles_ = 0;  // For each key head.
  int64_t score_stride_ = 0;
  int64_t result_stride_ = 0;
  ScratchPlan::Array<float> queries_;
  ScratchPlan::Array<float> scores_;
  ScratchPlan::Array<float> results_;
  ScratchPlan::Array<float> finished_;
};

}  // namespace

std::unique_ptr<Step> make_attention(const fb::Attention& attention) {
  return std::make_unique<AttentionKernel>(attention);
}

}  // namespace xg::runtime
