// The native methods of org.xnngraph.Native. The Java side has checked handles, indices and buffers.

#include <jni.h>
#include <xnngraph/xnngraph.h>

#include <cstring>
#include <vector>

#include "runtime/api/named_options.h"

#define XG_JNI(result, name) extern "C" JNIEXPORT result JNICALL Java_org_xnngraph_Native_##name

namespace {

xnng_model* as_model(jlong handle) { return reinterpret_cast<xnng_model*>(handle); }
xnng_session* as_session(jlong handle) { return reinterpret_cast<xnng_session*>(handle); }

// These return null if an exception is pending, or memory has run out and so one now is.
jbyteArray to_java(JNIEnv* env, const char* text) {
  const auto length = static_cast<jsize>(std::strlen(text));
  jbyteArray array = env->ExceptionCheck() ? nullptr : env->NewByteArray(length);
  if (array != nullptr) env->SetByteArrayRegion(array, 0, length, reinterpret_cast<const jbyte*>(text));
  return array;
}

jlongArray to_java(JNIEnv* env, const int64_t* sizes, size_t rank) {
  const std::vector<jlong> values(sizes, sizes + rank);
  jlongArray array = env->ExceptionCheck() ? nullptr : env->NewLongArray(static_cast<jsize>(rank));
  if (array != nullptr && rank > 0) env->SetLongArrayRegion(array, 0, static_cast<jsize>(rank), values.data());
  return array;
}

std::vector<char> from_java(JNIEnv* env, jbyteArray array) {
  std::vector<char> text(env->GetArrayLength(array));
  if (!text.empty())
    env->GetByteArrayRegion(array, 0, static_cast<jsize>(text.size()), reinterpret_cast<jbyte*>(text.data()));
  return text;
}

std::vector<int64_t> from_java(JNIEnv* env, jlongArray array) {
  std::vector<jlong> sizes(env->GetArrayLength(array));
  if (!sizes.empty()) env->GetLongArrayRegion(array, 0, static_cast<jsize>(sizes.size()), sizes.data());
  return {sizes.begin(), sizes.end()};
}

template <typename... Arguments>
jobject construct(JNIEnv* env, const char* name, const char* signature, Arguments... arguments) {
  jclass type = env->ExceptionCheck() ? nullptr : env->FindClass(name);
  jmethodID constructor = type == nullptr ? nullptr : env->GetMethodID(type, "<init>", signature);
  return constructor == nullptr ? nullptr : env->NewObject(type, constructor, arguments...);
}

// Leaves an exception pending if the call failed.
bool succeeded(JNIEnv* env, xnng_status status) {
  if (status == XNNG_OK) return true;
  jobject error = construct(env, "org/xnngraph/XnnGraphException", "(I[B)V", static_cast<jint>(status),
                            to_java(env, xnng_last_error()));
  if (error != nullptr) env->Throw(static_cast<jthrowable>(error));
  return false;
}

// `given` has a name and a value for each option, all ending in a null byte.
template <typename Open, typename... Source>
jlong open_model(JNIEnv* env, jbyteArray given, Open open, Source... source) {
  const std::vector<char> texts = from_java(env, given);
  xg::runtime::NamedOptions named;
  for (size_t at = 0; at < texts.size();) {
    const std::string_view name = &texts[at];
    const std::string_view value = &texts[at + name.size() + 1];
    named.set(name, value);
    at += name.size() + value.size() + 2;
  }
  const xnng_model_options options = named.plain();
  xnng_model* model = nullptr;
  succeeded(env, open(source..., &options, &model));
  return reinterpret_cast<jlong>(model);
}

}  // namespace

XG_JNI(jlong, openPath)(JNIEnv* env, jclass, jbyteArray path, jbyteArray options) {
  return open_model(env, options, xnng_model_open, from_java(env, path).data());
}

XG_JNI(jlong, openDescriptor)
(JNIEnv* env, jclass, jint descriptor, jlong offset, jlong length, jbyteArray options) {
  return open_model(env, options, xnng_model_open_descriptor, descriptor, offset, length);
}

XG_JNI(jlong, openBuffer)(JNIEnv* env, jclass, jobject file, jbyteArray options) {
  return open_model(env, options, xnng_model_open_buffer, env->GetDirectBufferAddress(file),
                    env->GetDirectBufferCapacity(file));
}

XG_JNI(jobjectArray, ports)(JNIEnv* env, jclass, jlong handle, jboolean inputs) {
  constexpr const char* kPort = "org/xnngraph/Port";
  constexpr jint kReferencesPerPort = 8;
  const xnng_model* model = as_model(handle);
  const auto count = static_cast<jsize>(inputs ? xnng_model_input_count(model) : xnng_model_output_count(model));
  jclass type = env->FindClass(kPort);
  jobjectArray ports = type == nullptr ? nullptr : env->NewObjectArray(count, type, nullptr);
  for (jsize i = 0; i < count && !env->ExceptionCheck() && env->PushLocalFrame(kReferencesPerPort) == 0; ++i) {
    const xnng_port& port = *(inputs ? xnng_model_input(model, i) : xnng_model_output(model, i));
    jobject described = construct(env, kPort, "([BI[J[JFI)V", to_java(env, port.name), static_cast<jint>(port.dtype),
                                  to_java(env, port.min_shape, port.rank), to_java(env, port.max_shape, port.rank),
                                  port.is_quantized ? port.scale : 0.0F, static_cast<jint>(port.zero_point));
    if (described != nullptr) env->SetObjectArrayElement(ports, i, described);
    env->PopLocalFrame(nullptr);
  }
  return ports;
}

XG_JNI(void, closeModel)(JNIEnv*, jclass, jlong model) { xnng_model_close(as_model(model)); }

XG_JNI(jlong, createSession)(JNIEnv* env, jclass, jlong model, jint threads) {
  xnng_session_options options = XNNG_SESSION_OPTIONS_INIT;
  options.threads = threads;
  xnng_session* session = nullptr;
  succeeded(env, xnng_session_create(as_model(model), &options, &session));
  return reinterpret_cast<jlong>(session);
}

XG_JNI(void, setInput)(JNIEnv* env, jclass, jlong session, jint index, jint dtype, jlongArray shape, jobject data) {
  const std::vector<int64_t> sizes = from_java(env, shape);
  const xnng_tensor tensor = {static_cast<xnng_dtype>(dtype), sizes.size(), sizes.data(),
                              env->GetDirectBufferAddress(data),
                              static_cast<size_t>(env->GetDirectBufferCapacity(data))};
  succeeded(env, xnng_session_set_input(as_session(session), index, &tensor));
}

XG_JNI(void, run)(JNIEnv* env, jclass, jlong session) { succeeded(env, xnng_session_run(as_session(session))); }

XG_JNI(jlongArray, outputShape)(JNIEnv* env, jclass, jlong session, jint index) {
  xnng_tensor output;
  if (!succeeded(env, xnng_session_output(as_session(session), index, &output))) return nullptr;
  return to_java(env, output.shape, output.rank);
}

XG_JNI(void, copyOutput)(JNIEnv* env, jclass, jlong session, jint index, jobject destination) {
  xnng_tensor output;
  if (succeeded(env, xnng_session_output(as_session(session), index, &output)) && output.bytes > 0) {
    std::memcpy(env->GetDirectBufferAddress(destination), output.data, output.bytes);
  }
}

XG_JNI(void, reset)(JNIEnv* env, jclass, jlong session) { succeeded(env, xnng_session_reset(as_session(session))); }

XG_JNI(void, closeSession)(JNIEnv*, jclass, jlong session) { xnng_session_destroy(as_session(session)); }
