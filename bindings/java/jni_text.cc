// The native methods of generators and embedders.

#include <xnngraph/text.h>

#include <bit>
#include <cstdlib>
#include <optional>
#include <string>
#include <utility>

#include "bindings/java/jni_tasks.h"
#include "tasks/text/settings.h"

using namespace xg::java;

namespace {

xnng_generator* as_generator(jlong handle) { return reinterpret_cast<xnng_generator*>(handle); }
xnng_embedder* as_embedder(jlong handle) { return reinterpret_cast<xnng_embedder*>(handle); }

template <typename T>
jbyteArray read(JNIEnv* env, jlong generator, xnng_status (*function)(xnng_generator*, const T**, size_t*)) {
  const T* data = nullptr;
  size_t bytes = 0;
  if (!task_succeeded(env, function(as_generator(generator), &data, &bytes)) || data == nullptr) return nullptr;
  return to_java_bytes(env, {static_cast<const char*>(data), bytes});
}

}  // namespace

XG_TASK_JNI(jlong, createGenerator)(JNIEnv* env, jclass, jlong model, jint threads) {
  return create_task(env, xnng_generator_create, model, threads);
}

XG_TASK_JNI(void, start)(JNIEnv* env, jclass, jlong generator, jint kind, jbyteArray prompt, jbyteArray given) {
  xnng_generate_options options = XNNG_GENERATE_OPTIONS_INIT;
  std::vector<std::string> stop;
  std::optional<std::string> schema;
  for_each_option(env, given, [&](std::string_view name, std::string_view value) {
    if (name == "stop") stop.emplace_back(value);
    if (name == "json_schema") schema = value;
    if (name == "no_speculation") options.no_speculation = !value.empty();
    for (const xg::text::SettingRow& row : xg::text::kSettings) {
      if (row.name == name) options.*row.member = {true, std::bit_cast<double>(std::atoll(value.data()))};
    }
  });
  std::vector<const char*> stop_texts;
  for (const std::string& text : stop) stop_texts.push_back(text.c_str());
  options.stop = stop_texts.data();
  options.stop_count = stop_texts.size();
  options.json_schema = schema ? schema->c_str() : nullptr;
  const std::string text = from_java(env, prompt);
  task_succeeded(env, xnng_generator_start(as_generator(generator), static_cast<xnng_prompt>(kind), text.data(),
                                           text.size(), &options));
}

XG_TASK_JNI(jbyteArray, next)(JNIEnv* env, jclass, jlong generator) {
  return read<char>(env, generator, xnng_generator_next);
}

XG_TASK_JNI(jobject, answer)(JNIEnv* env, jclass, jlong generator) {
  const xnng_answer& answer = *xnng_generator_answer(as_generator(generator));
  const std::vector<int64_t> tokens(answer.tokens, answer.tokens + answer.token_count);
  return construct(env, "org/xnngraph/Answer", "([B[JJJJ[BDD)V",
                   to_java(env, std::string_view(answer.text, answer.text_bytes)),
                   to_java(env, tokens.data(), tokens.size()), static_cast<jlong>(answer.prompt_tokens),
                   static_cast<jlong>(answer.reused_tokens), static_cast<jlong>(answer.dropped_messages),
                   to_java(env, answer.stop), answer.prefill_tokens_per_second, answer.decode_tokens_per_second);
}

XG_TASK_JNI(void, cancel)(JNIEnv*, jclass, jlong generator) { xnng_generator_cancel(as_generator(generator)); }

XG_TASK_JNI(jbyteArray, conversation)(JNIEnv* env, jclass, jlong generator) {
  return read<char>(env, generator, xnng_generator_conversation);
}

XG_TASK_JNI(void, setConversation)(JNIEnv* env, jclass, jlong generator, jbyteArray json) {
  const std::string text = from_java(env, json);
  task_succeeded(env, xnng_generator_set_conversation(as_generator(generator), text.data(), text.size()));
}

XG_TASK_JNI(jbyteArray, save)(JNIEnv* env, jclass, jlong generator) {
  return read<void>(env, generator, xnng_generator_save);
}

XG_TASK_JNI(void, restore)(JNIEnv* env, jclass, jlong generator, jbyteArray saved) {
  const std::string bytes = from_java(env, saved);
  task_succeeded(env, xnng_generator_restore(as_generator(generator), bytes.data(), bytes.size()));
}

XG_TASK_JNI(void, closeGenerator)(JNIEnv*, jclass, jlong generator) { xnng_generator_destroy(as_generator(generator)); }

XG_TASK_JNI(jlong, createEmbedder)(JNIEnv* env, jclass, jlong model, jint threads) {
  return create_task(env, xnng_embedder_create, model, threads);
}

XG_TASK_JNI(jobject, embed)(JNIEnv* env, jclass, jlong embedder, jbyteArray joined, jlongArray sizes) {
  const std::string all = from_java(env, joined);
  std::vector<xnng_text> texts;
  const char* next = all.data();
  for (const size_t size : from_java(env, sizes)) texts.push_back({std::exchange(next, next + size), size});
  const xnng_embeddings* made = nullptr;
  if (!task_succeeded(env, xnng_embedder_run(as_embedder(embedder), texts.data(), texts.size(), &made))) return nullptr;
  const size_t bytes = made->count * made->dimensions * sizeof(float);
  return construct(env, "org/xnngraph/Embedder$Embeddings", "([B[BI)V",
                   to_java_bytes(env, {reinterpret_cast<const char*>(made->values), bytes}),
                   to_java(env, {reinterpret_cast<const char*>(made->truncated), made->count}),
                   static_cast<jint>(made->dimensions));
}

XG_TASK_JNI(void, closeEmbedder)(JNIEnv*, jclass, jlong embedder) { xnng_embedder_destroy(as_embedder(embedder)); }
