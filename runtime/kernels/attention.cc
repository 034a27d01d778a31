// Attention works on tiles of the queries that share a key head, so that keys and values are read once for each tile.
// In a wide tile each query has a lane, and keys come a block at a time under a running softmax. A decoding step has
// too few queries to fill the lanes; its vectors run along the channels and the keys instead. A narrow tile's rows
// do not depend on each other, to the last bit, so a cache gets those however many tokens a call has.

#include <limits>
#include <optional>

#include "runtime/kernels/attention_mask.h"
#include "runtime/kernels/kernels.h"
#include "runtime/kernels/support/operands.h"
#include "runtime/kernels/support/strided_copy.h"

namespace xg::runtime {
namespace {

constexpr int64_t kKeyBlock = 64;
constexpr int64_t kWidestTile = 16 * kTileVectors;
constexpr int64_t kNarrowTile = 24;
constexpr float kInfinity = std::numeric_limits<float>::infinity();

// The keys or values of one head, with contiguous rows.
struct Rows {
  const float* data = nullptr;
  int64_t stride = 0;
};

struct Tile {
  int64_t count = 0;
  std::array<QueryId, kWidestTile> queries;
  std::array<VisibleKeys, kWidestTile> visible;
  int64_t begin = 0;  // The keys that any query sees.
  int64_t end = 0;
  Rows keys;
  Rows values;
  std::optional<bool> may_skip;  // Whether the head's hidden keys can be left unread, once that has been asked.
};

// Between two tokens the weights push a KV cache out to memory.
void prefetch_rows(const float* rows, int64_t count, int64_t length, int64_t stride) {
  for (int64_t row = 0; row < count; ++row) {
    for (int64_t i = 0; i < length; i += 16) __builtin_prefetch(rows + row * stride + i, 0, 2);
  }
}

class AttentionKernel final : public Step {
 public:
  explicit AttentionKernel(const fb::Attention& attention)
      : scale_(attention.scale()),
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
      for (int input = kQuery; input <= kValue; ++input) strides_[input][axis] = stride_of(context.inputs[input], axis);
      strides_[kOutput][axis] = stride_of(context.outputs[0], axis);
    }

    const int64_t queries = heads_per_group_ * tokens_;
    wide_ = !value.is_state && queries >= std::max<int64_t>(loops_.lanes * 3 / 4 + 1, 7);
    tile_ = wide_ ? loops_.lanes * kTileVectors : std::min(queries, kNarrowTile);
    tiles_ = ceil_div(queries, tile_);
    score_stride_ = wide_ ? tile_ : round_up<int64_t>(keys_, 16);
    result_stride_ = wide_ ? tile_ : round_up(channels_, loops_.lanes);

    ScratchPlan plan;
    mask_.resize(context, plan);
    queries_ = plan.add<float>(context.threads, 2 * tile_, depth_);
    scores_ = plan.add<float>(context.threads, wide_ ? kKeyBlock : tile_, score_stride_);
    results_ = plan.add<float>(context.threads, round_up(wide_ ? channels_ : tile_, kTileRows), result_stride_);
    finished_ = plan.add<float>(context.threads, tile_, channels_);
    for (const Operand input : {kKey, kValue}) {
      // Rows that lie far apart evict each other from the cache, so a head that is read often is copied together.
      const int64_t width = context.inputs[input].sizes[3];
      packs_[input] = strides_[input][3] != 1 || (tiles_ > 2 && strides_[input][2] != width);
      packed_[input] = plan.add<float>(context.threads, packs_[input] ? keys_ : 0, width);
    }
    return plan.bytes();
  }

  Status run(const StepContext& context) override {
    mask_.scan(context);
    const double cycles =
        static_cast<double>(tile_) * static_cast<double>(keys_) * static_cast<double>(depth_ + channels_) / 8;
    const auto work = [&](int64_t begin, int64_t end, size_t thread) {
      Tile tile;
      for (int64_t task = begin; task < end; ++task) {
        const int64_t batch = task / tiles_ / groups_;
        const int64_t group = task / tiles_ % groups_;
        if (task == begin || task % tiles_ == 0) {
          tile.keys = head_rows(context, kKey, batch, group, thread);
          tile.values = head_rows(context, kValue, batch, group, thread);
          tile.may_skip.reset();
        }
        list_queries(context, batch, group, task % tiles_ * tile_, tile);
        if (wide_) {
          attend_wide(context, tile, thread);
        } else {
          attend_narrow(context, tile, thread);
        }
      }
    };
    parallel_for(context, batches_ * groups_ * tiles_, cycles, work);
    return {};
  }

  // As if no key were hidden.
  double operations() const override {
    return 2.0 * static_cast<double>(batches_ * groups_ * heads_per_group_ * tokens_) * static_cast<double>(keys_) *
           static_cast<double>(depth_ + channels_);
  }

 private:
  enum Operand : uint8_t { kQuery, kKey, kValue, kOutput };

  static Status validate(const StepContext& context) {
    XG_TRY(expect_counts(context, 3, 4));
    const TensorView& query = context.inputs[kQuery];
    const TensorView& key = context.inputs[kKey];
    const TensorView& value = context.inputs[kValue];
    const TensorView& output = context.outputs[0];
    const int64_t batches = query.sizes[0];
    const int64_t heads = query.sizes[1];
    const int64_t groups = value.sizes[1];
    XG_TRY(expect(context,
                  is_f32(query) && is_f32(key) && is_f32(value) && is_f32(output) && query.rank == 4 &&
                      value.rank == 4 && value.sizes[0] == batches && (groups > 0 ? heads % groups == 0 : heads == 0) &&
                      has_shape(key, {batches, groups, value.sizes[2], query.sizes[3]}) &&
                      has_shape(output, {batches, heads, query.sizes[2], value.sizes[3]}),
                  "attention takes float32 [B, H, S, D], [B, G, T, D] and [B, G, T, E], where G divides H, and gives "
                  "[B, H, S, E]"));
    const TensorView& mask = context.inputs.back();
    return expect(context,
                  context.inputs.size() == 3 || ((is_f32(mask) || mask.dtype == DType::kBool) &&
                                                 has_shape(mask, {batches, heads, query.sizes[2], value.sizes[2]})),
                  "an attention mask is bool or float32 [B, H, S, T]");
  }

  int64_t offset(Operand operand, QueryId row) const {
    return row.batch * strides_[operand][0] + row.head * strides_[operand][1] + row.token * strides_[operand][2];
  }

  Rows head_rows(const StepContext& context, Operand operand, int64_t batch, int64_t group, size_t thread) const {
    const float* head = context.inputs[operand].as<const float>() + offset(operand, {batch, group, 0});
    if (!packs_[operand]) return {head, strides_[operand][2]};
    const int64_t width = context.inputs[operand].sizes[3];
    float* packed = packed_[operand].in(context, thread);
    copy_plane(sizeof(float), keys_, width, head, {strides_[operand][2], strides_[operand][3]}, packed, {width, 1});
    return {packed, width};
  }

  // The heads of one token are neighbours, because they mostly see the same keys.
  void list_queries(const StepContext& context, int64_t batch, int64_t group, int64_t first, Tile& tile) const {
    tile.count = std::min(tile_, heads_per_group_ * tokens_ - first);
    tile.begin = keys_;
    tile.end = 0;
    for (int64_t i = 0; i < tile.count; ++i) {
      tile.queries[i] = {batch, group * heads_per_group_ + (first + i) % heads_per_group_,
                         (first + i) / heads_per_group_};
      const VisibleKeys& visible = tile.visible[i] = mask_.visible(context, tile.queries[i]);
      if (visible.end == 0) continue;
      tile.begin = std::min(tile.begin, visible.begin);
      tile.end = std::max(tile.end, visible.end);
    }
    tile.begin = std::min(tile.begin, tile.end);
    if (!wide_) tile.begin -= tile.begin % kKeyBlock;  // So the blocks of a sum are the same in every tile.

    const auto skips = [&](const VisibleKeys& keys) { return keys.begin > 0 || keys.end < keys_; };
    if (std::none_of(tile.visible.data(), tile.visible.data() + tile.count, skips)) return;
    if (!tile.may_skip)
      tile.may_skip = is_harmless(context, kKey, tile.keys) && is_harmless(context, kValue, tile.values);
    if (*tile.may_skip) return;
    for (int64_t i = 0; i < tile.count; ++i) tile.visible[i] = mask_.unskipped(tile.queries[i]);
    tile.begin = 0;
    tile.end = keys_;
  }

  // A NaN or an infinity shows through a mask that is added, and through a weight of 0. A cache is taken on trust,
  // since reading its unfilled slots would make each token cost as much as the last.
  bool is_harmless(const StepContext& context, Operand operand, Rows rows) const {
    if (context.inputs[operand].is_state) return true;
    const int64_t width = context.inputs[operand].sizes[3];
    if (rows.stride == width) return loops_.all_finite(rows.data, keys_ * width);
    for (int64_t key = 0; key < keys_; ++key) {
      if (!loops_.all_finite(rows.data + key * rows.stride, width)) return false;
    }
    return true;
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
    const float* values = tile.values.data + tile.begin * tile.values.stride;
    for (int64_t done = 0; done < keys; done += kKeyBlock) {
      prefetch_rows(values + done * tile.values.stride, std::min(kKeyBlock, keys - done), channels_,
                    tile.values.stride);
      loops_.dot({depth_, queries, tile.count, depth_, tile.keys.data + (tile.begin + done) * tile.keys.stride,
                  std::min(kKeyBlock, keys - done), tile.keys.stride, scores + done, score_stride_});
    }
    std::array<float, kWidestTile> totals;
    for (int64_t i = 0; i < tile.count; ++i) {
      float* row = scores + i * score_stride_;
      const VisibleKeys& visible = tile.visible[i];
      if (!visible.plain) mask_.apply(context, tile.queries[i], tile.begin, keys, row, 1);
      const int64_t end = std::max<int64_t>(visible.end - tile.begin, 0);
      const int64_t begin = std::clamp<int64_t>(visible.begin - tile.begin, 0, end);
      totals[i] = loops_.exponentiate(row + begin, end - begin);
      std::fill(row, row + begin, 0.0F);
      std::fill(row + end, row + keys, 0.0F);
    }
    float* ones = finished_.in(context, thread);
    std::fill_n(ones, keys > kKeyBlock ? channels_ : 0, 1.0F);
    for (int64_t done = 0; done < keys; done += kKeyBlock) {
      loops_.multiply({tile.count, channels_, std::min(kKeyBlock, keys - done), scores + done, score_stride_, 1,
                       values + done * tile.values.stride, tile.values.stride, results, result_stride_,
                       done == 0 ? nullptr : ones});
    }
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
      loops_.multiply({keys, tile.count, depth_, tile.keys.data + first * tile.keys.stride, tile.keys.stride, 1,
                       queries, tile_, scores, tile_, nullptr});
      if (!unmasked) mask_wide(context, tile, first, keys, scores);
      loops_.exponentiate_across(scores, keys, tile.count, tile_, {largest.data(), totals.data(), keep.data()});
      loops_.multiply({channels_, tile.count, keys, tile.values.data + first * tile.values.stride, 1,
                       tile.values.stride, scores, tile_, results, tile_, first == tile.begin ? nullptr : keep.data()});
    }
    float* finished = finished_.in(context, thread);
    copy_plane(sizeof(float), lanes, channels_, results, {1, tile_}, finished, {channels_, 1});
    for (int64_t i = 0; i < tile.count; ++i) write_row(context, tile.queries[i], finished + i * channels_, totals[i]);
  }

  const FloatLoops& loops_ = float_loops();
  float scale_;
  bool hidden_rows_are_nan_;
  AttentionMask mask_;

  int64_t batches_ = 0;
  int64_t groups_ = 0;
  int64_t heads_per_group_ = 0;
  int64_t tokens_ = 0;
  int64_t keys_ = 0;
  int64_t depth_ = 0;
  int64_t channels_ = 0;
  std::array<std::array<int64_t, 4>, 4> strides_{};

  bool wide_ = false;
  int64_t tile_ = 0;   // Queries in a tile.
  int64_t tiles_ = 0;  // For each key head.
  int64_t score_stride_ = 0;
  int64_t result_stride_ = 0;
  std::array<bool, 3> packs_{};
  std::array<ScratchPlan::Array<float>, 3> packed_;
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
