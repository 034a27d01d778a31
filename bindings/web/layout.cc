// The TypeScript reads and writes these structs by offset. Fields are only ever added at the end, so the last that it
// uses stands for those before it.

#include <xnngraph/audio.h>
#include <xnngraph/image.h>
#include <xnngraph/text.h>

#ifdef __wasm32__
static_assert(offsetof(xnng_tensor, bytes) == 16 && sizeof(xnng_tensor) == 20);
static_assert(offsetof(xnng_port, max_shape) == 16);
static_assert(offsetof(xnng_method, outputs) == 16);
static_assert(offsetof(xnng_session_options, seed) == 8);
static_assert(offsetof(xnng_generate_options, max_tokens) == 8 && offsetof(xnng_generate_options, json_schema) == 128);
static_assert(offsetof(xnng_answer, stop) == 28 && offsetof(xnng_answer, decode_tokens_per_second) == 40);
static_assert(offsetof(xnng_label, score) == 8 && sizeof(xnng_label) == 12);
static_assert(offsetof(xnng_embeddings, truncated) == 12 && sizeof(xnng_text) == 8);
static_assert(offsetof(xnng_transcribe_options, timestamps) == 9);
static_assert(offsetof(xnng_transcript, segments) == 12 && offsetof(xnng_segment, text) == 16);
#endif
