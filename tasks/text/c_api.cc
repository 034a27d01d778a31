// The C API of text.h.

#include "tasks/c_api.h"

#include <xnngraph/text.h>

#include "base/c_options.h"
#include "tasks/text/embedder.h"
#include "tasks/text/generation/generator.h"

struct xnng_tokenizer {
  xg::text::Tokenizer tokenizer;
};

struct xnng_generator {
  xg::text::Generator generator;
  std::string result;
  xnng_answer answer{};
};

struct xnng_embedder {
  xg::text::Embedder embedder;
  xg::text::Embedder::Vectors vectors;
  xnng_embeddings embeddings{};
};

namespace xg::text {
namespace {

thread_local std::vector<int32_t> encoded;
thread_local std::string decoded;

template <typename T>
void hand_out(const std::string& held, const T** data, size_t* bytes) {
  *data = held.c_str();
  *bytes = held.size();
}

}  // namespace
}  // namespace xg::text

using namespace xg::tasks;
using namespace xg::text;

xnng_status xnng_tokenizer_create(const char* json, size_t bytes, xnng_tokenizer** tokenizer) {
  const auto work = [&] { *tokenizer = new xnng_tokenizer{Tokenizer(text_at(json, bytes))}; };
  return guarded(__func__, json, work, tokenizer);
}

void xnng_tokenizer_destroy(xnng_tokenizer* tokenizer) { delete tokenizer; }

xnng_status xnng_tokenizer_encode(const xnng_tokenizer* tokenizer, const char* text, size_t bytes, const int32_t** ids,
                                  size_t* count) {
  const auto work = [&] {
    encoded = tokenizer->tokenizer.encode({std::string(text_at(text, bytes))}, true);
    *ids = encoded.data();
    *count = encoded.size();
  };
  return guarded(__func__, tokenizer, work, ids, count);
}

xnng_status xnng_tokenizer_decode(const xnng_tokenizer* tokenizer, const int32_t* ids, size_t count,
                                  bool skip_special_tokens, const char** text, size_t* bytes) {
  const auto work = [&] {
    hand_out(decoded = tokenizer->tokenizer.decode(array_at(ids, count), skip_special_tokens), text, bytes);
  };
  return guarded(__func__, tokenizer, work, text, bytes);
}

xnng_status xnng_generator_create(const xnng_model* model, const xnng_session_options* options,
                                  xnng_generator** generator) {
  return guarded(__func__, model, [&] { *generator = new xnng_generator{Generator(model, options)}; }, generator);
}

void xnng_generator_destroy(xnng_generator* generator) { delete generator; }

xnng_status xnng_generator_start(xnng_generator* generator, xnng_prompt kind, const char* prompt, size_t bytes,
                                 const xnng_generate_options* options) {
  return guarded(__func__, generator, [&] {
    generator->generator.start(kind, text_at(prompt, bytes), xg::or_throw(xg::read_options(options)));
  });
}

xnng_status xnng_generator_next(xnng_generator* generator, const char** piece, size_t* bytes) {
  const auto work = [&] {
    generator->result = generator->generator.next();
    if (!generator->result.empty()) hand_out(generator->result, piece, bytes);
  };
  return guarded(__func__, generator, work, piece, bytes);
}

void xnng_generator_cancel(xnng_generator* generator) {
  if (generator != nullptr) generator->generator.cancel();
}

const xnng_answer* xnng_generator_answer(xnng_generator* generator) {
  const std::optional<xnng_answer> answer = generator == nullptr ? std::nullopt : generator->generator.answer();
  return answer ? &(generator->answer = *answer) : nullptr;
}

xnng_status xnng_generator_set_conversation(xnng_generator* generator, const char* json, size_t bytes) {
  return guarded(__func__, generator,
                 [&] { generator->generator.set_conversation(Conversation(text_at(json, bytes))); });
}

xnng_status xnng_generator_conversation(xnng_generator* generator, const char** json, size_t* bytes) {
  const auto work = [&] { hand_out(generator->result = generator->generator.conversation().json(), json, bytes); };
  return guarded(__func__, generator, work, json, bytes);
}

xnng_status xnng_generator_save(xnng_generator* generator, const void** data, size_t* bytes) {
  const auto work = [&] { hand_out(generator->result = generator->generator.save(), data, bytes); };
  return guarded(__func__, generator, work, data, bytes);
}

xnng_status xnng_generator_restore(xnng_generator* generator, const void* data, size_t bytes) {
  return guarded(__func__, generator, [&] { generator->generator.restore(text_at(data, bytes)); });
}

xnng_status xnng_embedder_create(const xnng_model* model, const xnng_session_options* options,
                                 xnng_embedder** embedder) {
  return guarded(__func__, model, [&] { *embedder = new xnng_embedder{Embedder(model, options)}; }, embedder);
}

void xnng_embedder_destroy(xnng_embedder* embedder) { delete embedder; }

xnng_status xnng_embedder_run(xnng_embedder* embedder, const xnng_text* texts, size_t count,
                              const xnng_embeddings** embeddings) {
  const auto work = [&] {
    std::vector<std::string_view> views;
    for (const xnng_text& text : array_at(texts, count)) views.push_back(text_at(text.data, text.bytes));
    const Embedder::Vectors& vectors = embedder->vectors = embedder->embedder.embed(views);
    embedder->embeddings = {count, embedder->embedder.dimensions(), vectors.values.data(), vectors.truncated.data()};
    *embeddings = &embedder->embeddings;
  };
  return guarded(__func__, embedder, work, embeddings);
}
