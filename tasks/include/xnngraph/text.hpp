// A header-only C++20 wrapper of text.h, whose comments explain the fields.
//
//   auto model = xnngraph::Model::open("smol.xnng").value();
//   auto generator = xnngraph::Generator::create(model).value();
//   generator.chat("Why is the sky blue?", {}, [](std::string_view piece) { std::cout << piece; }).value();

#pragma once

#include <xnngraph/text.h>

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>
#include <xnngraph/tasks.hpp>

namespace xnngraph {

// Copies share one tokenizer.
class Tokenizer {
 public:
  static Result<Tokenizer> create(std::string_view json) {
    xnng_tokenizer* made = nullptr;
    if (Status status = detail::task_status(xnng_tokenizer_create(json.data(), json.size(), &made)); !status)
      return status;
    return Tokenizer(made);
  }

  Result<std::vector<int32_t>> encode(std::string_view text) const {
    const int32_t* ids = nullptr;
    size_t count = 0;
    const xnng_status code = xnng_tokenizer_encode(tokenizer_.get(), text.data(), text.size(), &ids, &count);
    if (code != XNNG_OK) return detail::task_status(code);
    return std::vector<int32_t>(ids, ids + count);
  }

  Result<std::string> decode(std::span<const int32_t> ids, bool skip_special_tokens = false) const {
    const char* text = nullptr;
    size_t bytes = 0;
    const xnng_status code =
        xnng_tokenizer_decode(tokenizer_.get(), ids.data(), ids.size(), skip_special_tokens, &text, &bytes);
    if (code != XNNG_OK) return detail::task_status(code);
    return std::string(text, bytes);
  }

 private:
  explicit Tokenizer(xnng_tokenizer* tokenizer) : tokenizer_(tokenizer, xnng_tokenizer_destroy) {}

  std::shared_ptr<xnng_tokenizer> tokenizer_;
};

// Every field has an initializer, so that callers can name only some without a warning.
struct GenerateOptions {
  std::optional<double> max_tokens = {};
  std::optional<double> temperature = {};
  std::optional<double> top_k = {};
  std::optional<double> top_p = {};
  std::optional<double> min_p = {};
  std::optional<double> repetition_penalty = {};
  std::optional<double> seed = {};
  std::vector<std::string> stop = {};
  std::string json_schema = {};
  bool no_speculation = false;
};

struct Answer {
  std::string text;
  std::vector<int32_t> tokens;
  size_t prompt_tokens = 0;
  size_t reused_tokens = 0;
  size_t dropped_messages = 0;
  std::string stop;
  double prefill_tokens_per_second = 0;
  double decode_tokens_per_second = 0;
};

class Generator : public detail::Task<Generator, xnng_generator, xnng_generator_create, xnng_generator_destroy> {
 public:
  using Stream = std::function<void(std::string_view piece)>;

  // Answers one message; or the next one of the conversation.
  Result<Answer> generate(std::string_view message, const GenerateOptions& options = {}, const Stream& stream = {}) {
    return generate(XNNG_PROMPT_USER, message, options, stream);
  }
  Result<Answer> chat(std::string_view message, const GenerateOptions& options = {}, const Stream& stream = {}) {
    return generate(XNNG_PROMPT_TURN, message, options, stream);
  }

  Result<Answer> generate(xnng_prompt kind, std::string_view prompt, const GenerateOptions& options = {},
                          const Stream& stream = {}) {
    const auto setting = [](std::optional<double> value) { return xnng_setting{value.has_value(), value.value_or(0)}; };
    std::vector<const char*> stop;
    for (const std::string& text : options.stop) stop.push_back(text.c_str());
    xnng_generate_options plain = XNNG_GENERATE_OPTIONS_INIT;
    plain.max_tokens = setting(options.max_tokens);
    plain.temperature = setting(options.temperature);
    plain.top_k = setting(options.top_k);
    plain.top_p = setting(options.top_p);
    plain.min_p = setting(options.min_p);
    plain.repetition_penalty = setting(options.repetition_penalty);
    plain.seed = setting(options.seed);
    plain.stop = stop.data();
    plain.stop_count = stop.size();
    plain.json_schema = options.json_schema.empty() ? nullptr : options.json_schema.c_str();
    plain.no_speculation = options.no_speculation;
    return generate(kind, prompt, &plain, stream);
  }

  Result<Answer> generate(xnng_prompt kind, std::string_view prompt, const xnng_generate_options* options,
                          const Stream& stream) {
    xnng_status code = xnng_generator_start(get(), kind, prompt.data(), prompt.size(), options);
    const char* piece = nullptr;
    size_t bytes = 0;
    while (code == XNNG_OK && (code = xnng_generator_next(get(), &piece, &bytes)) == XNNG_OK && piece != nullptr) {
      if (stream) stream({piece, bytes});
    }
    if (code != XNNG_OK) return detail::task_status(code);
    const xnng_answer& answer = *xnng_generator_answer(get());
    return Answer{{answer.text, answer.text_bytes},
                  {answer.tokens, answer.tokens + answer.token_count},
                  answer.prompt_tokens,
                  answer.reused_tokens,
                  answer.dropped_messages,
                  answer.stop,
                  answer.prefill_tokens_per_second,
                  answer.decode_tokens_per_second};
  }

  void cancel() { xnng_generator_cancel(get()); }  // From any thread, or from the stream.

  Status set_conversation(std::string_view json) {
    return detail::task_status(xnng_generator_set_conversation(get(), json.data(), json.size()));
  }
  Result<std::string> conversation() { return read<char>(xnng_generator_conversation); }

  Result<std::string> save() { return read<void>(xnng_generator_save); }
  Status restore(std::string_view saved) {
    return detail::task_status(xnng_generator_restore(get(), saved.data(), saved.size()));
  }

 private:
  template <typename T>
  Result<std::string> read(xnng_status (*function)(xnng_generator*, const T**, size_t*)) {
    const T* data = nullptr;
    size_t bytes = 0;
    if (Status status = detail::task_status(function(get(), &data, &bytes)); !status) return status;
    return std::string(static_cast<const char*>(data), bytes);
  }
};

struct Embeddings {
  size_t dimensions = 0;
  std::vector<float> values;
  std::vector<bool> truncated;

  size_t size() const { return truncated.size(); }
  std::span<const float> operator[](size_t text) const { return {values.data() + text * dimensions, dimensions}; }
};

class Embedder : public detail::Task<Embedder, xnng_embedder, xnng_embedder_create, xnng_embedder_destroy> {
 public:
  // From any range of strings that it holds itself.
  template <typename Texts = std::initializer_list<std::string_view>>
  Result<Embeddings> embed(const Texts& texts) {
    std::vector<xnng_text> plain;
    for (const std::string_view text : texts) plain.push_back({text.data(), text.size()});
    const xnng_embeddings* made = nullptr;
    if (Status status = detail::task_status(xnng_embedder_run(get(), plain.data(), plain.size(), &made)); !status) {
      return status;
    }
    return Embeddings{made->dimensions,
                      {made->values, made->values + made->count * made->dimensions},
                      std::vector<bool>(made->truncated, made->truncated + made->count)};
  }
};

}  // namespace xnngraph
