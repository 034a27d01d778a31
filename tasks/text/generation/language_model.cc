#include "tasks/text/generation/language_model.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace xg::text {
namespace {

using tasks::check;

constexpr size_t kLongestCall = 128;  // Working memory, and the wait for a cancellation, grow with it.
constexpr size_t kMostMarks = 2;

size_t common_length(Tokens a, Tokens b) { return std::ranges::mismatch(a, b).in1 - a.begin(); }

}  // namespace

std::optional<LanguageModel::Method> LanguageModel::recognize(const xnng_method& method, size_t index) {
  const auto find = [](std::span<const xnng_port* const> ports, std::string_view role, xnng_dtype dtype) {
    return std::ranges::find_if(
               ports,
               [&](const xnng_port* port) { return port->role == role && port->dtype == dtype && port->rank > 0; }) -
           ports.begin();
  };
  const std::span inputs(method.inputs, method.input_count);
  const size_t ids = find(inputs, "token_ids", XNNG_INT64);
  const size_t positions = find(inputs, "positions", XNNG_INT64);
  const size_t rows = find(inputs, "logit_rows", XNNG_INT64);
  const size_t logits = find({method.outputs, method.output_count}, "logits", XNNG_FLOAT32);
  if (inputs.size() != 3 || std::max({ids, positions, rows}) == 3 || logits == method.output_count) return std::nullopt;
  const auto last = [&](size_t input, const int64_t* xnng_port::* shape) {
    return static_cast<size_t>(std::min<int64_t>((inputs[input]->*shape)[inputs[input]->rank - 1], INT32_MAX));
  };
  return Method{index,
                last(ids, &xnng_port::min_shape),
                last(ids, &xnng_port::max_shape),
                last(rows, &xnng_port::max_shape),
                {ids, inputs[ids]->rank},
                {positions, inputs[positions]->rank},
                {rows, inputs[rows]->rank},
                logits};
}

LanguageModel::LanguageModel(const xnng_model* model, const xnng_session_options* options, const Rewind& rewind)
    : session_(model, options), rewind_(rewind) {
  for (size_t index = 0; index < xnng_model_method_count(model); ++index) {
    if (const auto method = recognize(*xnng_model_method(model, index), index)) methods_.push_back(*method);
  }
  const Method* single = method_for(1, 1);
  XG_REQUIRE(single != nullptr,
             "no method of the model takes one token, with the roles token_ids, positions, logit_rows and logits");
  const xnng_port& logits = *xnng_model_method(model, single->index)->outputs[single->logits];
  vocabulary_ = static_cast<size_t>(logits.example_shape[logits.rank - 1]);
  XG_REQUIRE(vocabulary_ > 0, "the model has no logits");
  const size_t reach = rewind.ring == SIZE_MAX ? kLongestCall : std::min(rewind.reach, kLongestCall);
  while (most_rows_ < reach && method_for(most_rows_ + 1, most_rows_ + 1) != nullptr) ++most_rows_;
}

const LanguageModel::Method* LanguageModel::method_for(size_t length, size_t rows) const {
  const auto found = std::ranges::find_if(methods_, [&](const Method& method) {
    return method.shortest <= length && length <= method.longest && rows <= method.most_rows;
  });
  return found == methods_.end() ? nullptr : &*found;
}

size_t LanguageModel::call_length(size_t available) const {
  size_t length = std::min(available, kLongestCall);
  while (length > 1 && method_for(length, 1) == nullptr) --length;
  return length;
}

void LanguageModel::encode(const std::function<void(tasks::Session&)>& fill) try {
  session_.select("encode");
  fill(session_);
  session_.run();
  tokens_.clear();
  marks_.clear();
} catch (const Error&) {
  reset();
  throw;
}

void LanguageModel::keep_prefix(Tokens wanted) {
  const size_t common = common_length(tokens_, wanted);
  if (common == tokens_.size()) return;
  if (common > 0 && (furthest_ <= rewind_.ring || furthest_ - common <= rewind_.reach)) {
    tokens_.resize(common);
    abandoned_ = furthest_;
    return;
  }
  std::erase_if(marks_, [&](const Saved& mark) { return common_length(mark.tokens, wanted) < mark.tokens.size(); });
  if (marks_.empty()) return reset();
  load(marks_.back());
  abandoned_ = furthest_;
}

std::span<int64_t> LanguageModel::input_buffer(const Input& input, size_t length) {
  std::vector<int64_t> shape(input.rank, 1);
  shape.back() = static_cast<int64_t>(length);
  return {reinterpret_cast<int64_t*>(session_.input_bytes(input.index, shape, sizeof(int64_t)).data()), length};
}

std::span<const float> LanguageModel::feed(Tokens tokens, size_t rows) try {
  const Method& method = *method_for(tokens.size(), rows);
  const auto count_from = [](size_t first, std::span<int64_t> to) { std::iota(to.begin(), to.end(), first); };
  check(xnng_session_select_method(session_.get(), method.index));
  std::ranges::copy(tokens, input_buffer(method.ids, tokens.size()).begin());
  count_from(tokens_.size(), input_buffer(method.positions, tokens.size()));
  count_from(tokens.size() - rows, input_buffer(method.rows, rows));
  session_.run();
  tokens_.insert(tokens_.end(), tokens.begin(), tokens.end());
  furthest_ = std::max(furthest_, tokens_.size());

  const std::span<const float> logits = session_.output(method.logits);
  XG_REQUIRE(logits.size() == rows * vocabulary_, "the model gives ", logits.size(), " logits for ", rows, " tokens");
  // A NaN in the cache reaches every logit, and would outlast this text.
  XG_REQUIRE(!std::isnan(logits.back()), "the model gives NaN after ", tokens_.size(), " tokens");
  return logits;
} catch (const Error&) {
  reset();
  throw;
}

void LanguageModel::mark() {
  if (rewind_.ring == SIZE_MAX || tokens_.empty()) return;
  std::erase_if(marks_, [&](const Saved& mark) {
    return mark.tokens.size() >= tokens_.size() || common_length(mark.tokens, tokens_) < mark.tokens.size();
  });
  if (marks_.size() == kMostMarks) marks_.pop_front();
  marks_.push_back(snapshot());
}

LanguageModel::Saved LanguageModel::snapshot() {
  size_t size = 0;
  check(xnng_session_save_state(session_.get(), nullptr, 0, &size));
  Saved saved = {tokens_, furthest_, std::string(size, '\0')};
  check(xnng_session_save_state(session_.get(), saved.state.data(), size, &size));
  return saved;
}

LanguageModel::Saved LanguageModel::save() {
  // What is saved may be passed on, so it must hold nothing of another conversation.
  if (abandoned_ > tokens_.size()) {
    const std::vector<int32_t> all = tokens_;
    reset();
    while (tokens_.size() < all.size()) {
      feed(Tokens(all).subspan(tokens_.size(), call_length(all.size() - tokens_.size())), 1);
    }
  }
  return snapshot();
}

void LanguageModel::load(const Saved& saved) {
  check(xnng_session_restore_state(session_.get(), saved.state.data(), saved.state.size()));
  tokens_ = saved.tokens;
  furthest_ = std::max(saved.furthest, tokens_.size());
}

void LanguageModel::restore(const Saved& saved) {
  load(saved);
  abandoned_ = 0;
  marks_.clear();
}

void LanguageModel::reset() {
  check(xnng_session_reset(session_.get()));
  tokens_.clear();
  furthest_ = abandoned_ = 0;
}

}  // namespace xg::text
