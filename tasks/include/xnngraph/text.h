// Tasks on text: tokenizing, generating and embedding. See tasks.h.
//
//   xnng_generator* generator;
//   const char* piece;
//   size_t bytes;
//   if (xnng_generator_create(model, NULL, &generator) ||
//       xnng_generator_start(generator, XNNG_PROMPT_USER, "Why is the sky blue?", 20, NULL))
//       puts(xnng_tasks_last_error());
//   while (!xnng_generator_next(generator, &piece, &bytes) && piece) fwrite(piece, 1, bytes, stdout);
//
// Text is given with its size, and comes back with its size and a null byte.

#ifndef XNNGRAPH_TEXT_H_
#define XNNGRAPH_TEXT_H_

#include <xnngraph/tasks.h>

#ifdef __cplusplus
extern "C" {
#endif

// ---- Tokenizers. Any number of threads may use one. A result lasts until the thread's next encode or decode.

typedef struct xnng_tokenizer xnng_tokenizer;

// Reads the contents of a tokenizer.json, such as a model's blob of that name.
XNNG_API xnng_status xnng_tokenizer_create(const char* json, size_t bytes, xnng_tokenizer** tokenizer);
XNNG_API void xnng_tokenizer_destroy(xnng_tokenizer* tokenizer);

// As the `tokenizers` library's encode(): special tokens that the text spells are read, and the file's own are added.
XNNG_API xnng_status xnng_tokenizer_encode(const xnng_tokenizer* tokenizer, const char* text, size_t bytes,
                                           const int32_t** ids, size_t* count);
XNNG_API xnng_status xnng_tokenizer_decode(const xnng_tokenizer* tokenizer, const int32_t* ids, size_t count,
                                           bool skip_special_tokens, const char** text, size_t* bytes);

// ---- Generators. Any thread may cancel one.

// A session of a language model, the tokens that its cache holds, and a conversation.
typedef struct xnng_generator xnng_generator;

XNNG_API xnng_status xnng_generator_create(const xnng_model* model, const xnng_session_options* options,
                                           xnng_generator** generator);
XNNG_API void xnng_generator_destroy(xnng_generator* generator);

// Only in a raw prompt is text that spells a control token read as one.
typedef enum xnng_prompt {
  XNNG_PROMPT_USER = 0,      // A user's message, which starts a new conversation. Without a template, plain text.
  XNNG_PROMPT_TURN = 1,      // A user's next message. The oldest turns are dropped if the context is too full.
  XNNG_PROMPT_MESSAGES = 2,  // A whole conversation, in the JSON of xnng_generator_set_conversation().
  XNNG_PROMPT_RAW = 3,       // Text to continue, with no template. It leaves the conversation as it is.
  XNNG_PROMPT_FORCE_32_BITS = 0x7FFFFFFF
} xnng_prompt;

typedef struct xnng_setting {
  bool is_set;  // If not, the model's generation config decides.
  double value;
} xnng_setting;

typedef struct xnng_generate_options {
  size_t struct_size;
  xnng_setting max_tokens;          // By default, as many as the context holds.
  xnng_setting temperature;         // 0 takes the likeliest token, with no penalty unless that is set here too.
  xnng_setting top_k;               // 0 for no limit.
  xnng_setting top_p;               // 1 for no limit.
  xnng_setting min_p;               // 0 for no limit.
  xnng_setting repetition_penalty;  // 1 for none.
  xnng_setting seed;                // A whole number below 2^53. By default, a random one.
  const char* const* stop;          // Texts that end the answer, and are no part of it.
  size_t stop_count;
  const char* json_schema;  // The answer is JSON that follows it. NULL for none.
  bool no_speculation;      // Does not guess that the answer repeats earlier text.
} xnng_generate_options;

#define XNNG_GENERATE_OPTIONS_INIT XNNG_OPTIONS_INIT(xnng_generate_options)
XNNG_DEFINE_INIT(xnng_generate_options)

// Begins an answer, and ends any other as cancelled. The work is done by xnng_generator_next(), and only for the tokens
// that the cache does not hold. After a failure the conversation is as it was. `options` may be NULL.
XNNG_API xnng_status xnng_generator_start(xnng_generator* generator, xnng_prompt kind, const char* prompt, size_t bytes,
                                          const xnng_generate_options* options);

// Waits for more of the answer, in whole characters. At its end *piece is NULL, and the conversation has the answer.
XNNG_API xnng_status xnng_generator_next(xnng_generator* generator, const char** piece, size_t* bytes);

// Ends the answer in progress after the model's present call, which has at most 128 tokens.
XNNG_API void xnng_generator_cancel(xnng_generator* generator);

typedef struct xnng_answer {
  const char* text;
  size_t text_bytes;
  const int32_t* tokens;  // The new ones, without the one that ends the text.
  size_t token_count;
  size_t prompt_tokens;
  size_t reused_tokens;  // Of the prompt's, those that the cache held.
  size_t dropped_messages;
  const char* stop;  // "end", "stop_string", "max_tokens", "context_full" or "cancelled"; "" while it goes on.
  double prefill_tokens_per_second;
  double decode_tokens_per_second;
} xnng_answer;

// The latest answer, so far. NULL if none was started.
XNNG_API const xnng_answer* xnng_generator_answer(xnng_generator* generator);

// The JSON is an array of {"role": ..., "content": ...}; or an object with that array as "messages", and more variables
// for the chat template, such as "tools". It is read back as an object.
XNNG_API xnng_status xnng_generator_set_conversation(xnng_generator* generator, const char* json, size_t bytes);
XNNG_API xnng_status xnng_generator_conversation(xnng_generator* generator, const char** json, size_t* bytes);

// The conversation with its cache, so that resuming it computes nothing again. Only the same model file takes it.
XNNG_API xnng_status xnng_generator_save(xnng_generator* generator, const void** data, size_t* bytes);
XNNG_API xnng_status xnng_generator_restore(xnng_generator* generator, const void* data, size_t bytes);

// ---- Embedders

typedef struct xnng_embedder xnng_embedder;

XNNG_API xnng_status xnng_embedder_create(const xnng_model* model, const xnng_session_options* options,
                                          xnng_embedder** embedder);
XNNG_API void xnng_embedder_destroy(xnng_embedder* embedder);

typedef struct xnng_text {
  const char* data;
  size_t bytes;
} xnng_text;

typedef struct xnng_embeddings {
  size_t count;
  size_t dimensions;
  const float* values;       // [count, dimensions], pooled and normalized as the model's configuration says.
  const uint8_t* truncated;  // For each text, 1 if its end was left out because it is longer than the model reads.
} xnng_embeddings;

// Many texts in one call are faster than one by one, since those of similar length run together.
XNNG_API xnng_status xnng_embedder_run(xnng_embedder* embedder, const xnng_text* texts, size_t count,
                                       const xnng_embeddings** embeddings);

#ifdef __cplusplus
}
#endif

#endif  // XNNGRAPH_TEXT_H_
