#include "tasks/text/embedder.h"

#include <algorithm>
#include <cmath>
#include <functional>

namespace xg::text {

Embedder::Embedder(const JsonValue& task, const xnng_model* model, const xnng_session_options* options)
    : dimensions_(task["dimensions"].integer(1, 1 << 20)),
      context_(task["context"].integer(1, INT32_MAX)),
      largest_batch_(task["batch"].integer(1, INT32_MAX)),
      padding_id_(tasks::read_id(task["padding_id"])),
      prompt_(task["prompt"].string_or("")),
      tokenizer_(tasks::require_blob(model, "tokenizer.json")),
      session_(model, options) {}

Embedder::Vectors Embedder::embed(std::span<const std::string_view> texts) {
  Vectors vectors = {std::vector<float>(texts.size() * dimensions_), std::vector<uint8_t>(texts.size())};
  std::vector<Row> rows;
  for (size_t index = 0; index < texts.size(); ++index) {
    const MarkedText text = {prompt_ + std::string(texts[index])};
    std::vector<int32_t> ids = within(cat("text ", index + 1), [&] { return tokenizer_.encode_whole(text, true); });
    vectors.truncated[index] = ids.size() > context_;
    if (ids.size() > context_) ids = tokenizer_.encode(text, true);
    if (ids.empty()) fail(Code::kInvalidArgument, "text ", index + 1, " has no tokens, and so no vector");
    rows.push_back({index, std::move(ids)});
  }
  std::ranges::stable_sort(rows, std::greater(), [](const Row& row) { return row.ids.size(); });
  for (std::span<const Row> rest = rows; !rest.empty();) {
    const size_t count = batch_size(rest);
    run(rest.first(count), vectors.values);
    rest = rest.subspan(count);
  }
  return vectors;
}

// A call costs about as much as this many tokens of padding, since it reads every weight. Past some hundreds of tokens
// a larger one gains nothing, and leaves the cache.
size_t Embedder::batch_size(std::span<const Row> longest_first) const {
  constexpr size_t kMostPadding = 16;
  constexpr size_t kMostTokens = 512;
  const size_t length = longest_first[0].ids.size();
  const size_t most = std::min({longest_first.size(), largest_batch_, kMostTokens / length});
  size_t count = 1;
  for (size_t padding = 0; count < most && (padding += length - longest_first[count].ids.size()) <= kMostPadding;) {
    ++count;
  }
  return count;
}

void Embedder::run(std::span<const Row> batch, std::span<float> values) {
  const int64_t length = std::ssize(batch[0].ids);
  const std::span<int64_t> ids = session_.input<int64_t>(0, {std::ssize(batch), length});
  const std::span<int64_t> mask = session_.input<int64_t>(1, {std::ssize(batch), length});
  std::ranges::fill(ids, padding_id_);
  std::ranges::fill(mask, 0);
  for (size_t row = 0; row < batch.size(); ++row) {
    std::ranges::copy(batch[row].ids, &ids[row * length]);
    std::fill_n(&mask[row * length], batch[row].ids.size(), 1);
  }
  session_.run();
  const std::span<const float> made = session_.output();
  XG_REQUIRE(made.size() == batch.size() * dimensions_, "the model's vectors are not of the size in its task.json");
  XG_REQUIRE(std::ranges::all_of(made, [](float value) { return std::isfinite(value); }),
             "the model gives NaN or infinity");
  for (size_t row = 0; row < batch.size(); ++row) {
    std::copy_n(&made[row * dimensions_], dimensions_, &values[batch[row].index * dimensions_]);
  }
}

}  // namespace xg::text
