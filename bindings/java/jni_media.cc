// The native methods of transcribers and classifiers.

#include <xnngraph/audio.h>
#include <xnngraph/image.h>

#include <algorithm>

#include "bindings/java/jni_tasks.h"

using namespace xg::java;

namespace {

xnng_transcriber* as_transcriber(jlong handle) { return reinterpret_cast<xnng_transcriber*>(handle); }
xnng_classifier* as_classifier(jlong handle) { return reinterpret_cast<xnng_classifier*>(handle); }

// Calls the method `add` of a collector, with a text and two numbers. False if an exception is pending.
bool collect(JNIEnv* env, jobject collector, const char* text, double first, double second) {
  if (env->ExceptionCheck() || env->PushLocalFrame(2) != 0) return false;
  jmethodID add = env->GetMethodID(env->GetObjectClass(collector), "add", "([BDD)V");
  if (jbyteArray bytes = to_java(env, text)) env->CallVoidMethod(collector, add, bytes, first, second);
  env->PopLocalFrame(nullptr);
  return !env->ExceptionCheck();
}

struct SegmentListener {
  JNIEnv* env;
  jobject collector;
  xnng_transcriber* transcriber;
};

void hear_segment(void* context, const xnng_segment* segment) {
  const auto& [env, collector, transcriber] = *static_cast<SegmentListener*>(context);
  if (!collect(env, collector, segment->text, segment->start_seconds, segment->end_seconds)) {
    xnng_transcriber_cancel(transcriber);
  }
}

}  // namespace

XG_TASK_JNI(jlong, createTranscriber)(JNIEnv* env, jclass, jlong model, jint threads) {
  return create_task(env, xnng_transcriber_create, model, threads);
}

XG_TASK_JNI(jobject, transcribe)
(JNIEnv* env, jclass, jlong transcriber, jbyteArray file, jfloatArray samples, jint rate, jint channels,
 jbyteArray language, jboolean translate, jboolean timestamps, jobject collector) {
  const std::string code = from_java(env, language);
  SegmentListener listener = {env, collector, as_transcriber(transcriber)};
  const xnng_transcribe_options options = {sizeof options,  code.c_str(), translate != 0,
                                           timestamps != 0, hear_segment, &listener};
  const xnng_transcript* made = nullptr;
  xnng_status status = XNNG_OK;
  if (file != nullptr) {
    const std::string bytes = from_java(env, file);
    status = xnng_transcriber_run_file(listener.transcriber, bytes.data(), bytes.size(), &options, &made);
  } else {
    const jsize count = env->GetArrayLength(samples);
    jfloat* values = env->GetFloatArrayElements(samples, nullptr);
    if (values == nullptr) return nullptr;
    status = xnng_transcriber_run_samples(listener.transcriber, values, count, rate, channels, &options, &made);
    env->ReleaseFloatArrayElements(samples, values, JNI_ABORT);
  }
  if (env->ExceptionCheck() || !task_succeeded(env, status)) return nullptr;
  return construct(env, "org/xnngraph/Transcriber$Transcript", "([B[BDD)V", to_java(env, made->text),
                   to_java(env, made->language), made->audio_seconds, made->compute_seconds);
}

XG_TASK_JNI(void, cancelTranscriber)(JNIEnv*, jclass, jlong transcriber) {
  xnng_transcriber_cancel(as_transcriber(transcriber));
}

XG_TASK_JNI(void, closeTranscriber)(JNIEnv*, jclass, jlong transcriber) {
  xnng_transcriber_destroy(as_transcriber(transcriber));
}

XG_TASK_JNI(jlong, createClassifier)(JNIEnv* env, jclass, jlong model, jint threads) {
  return create_task(env, xnng_classifier_create, model, threads);
}

XG_TASK_JNI(void, classify)
(JNIEnv* env, jclass, jlong classifier, jbyteArray image, jboolean is_file, jint width, jint height, jint top,
 jobject collector) {
  const std::string bytes = from_java(env, image);
  const auto* data = reinterpret_cast<const uint8_t*>(bytes.data());
  const xnng_label* labels = nullptr;
  size_t count = 0;
  xnng_classifier* handle = as_classifier(classifier);
  task_succeeded(env, is_file ? xnng_classifier_run_file(handle, data, bytes.size(), &labels, &count)
                              : xnng_classifier_run_pixels(handle, data, bytes.size(), width, height, &labels, &count));
  for (size_t i = 0; i < std::min<size_t>(count, top); ++i) {
    if (!collect(env, collector, labels[i].name, labels[i].score, static_cast<double>(labels[i].index))) return;
  }
}

XG_TASK_JNI(void, closeClassifier)(JNIEnv*, jclass, jlong classifier) {
  xnng_classifier_destroy(as_classifier(classifier));
}
