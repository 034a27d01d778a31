#pragma once

// What the native methods share. The Java side has checked handles, indices and buffers.

#include <jni.h>
#include <xnngraph/xnngraph.h>

#include <string>
#include <string_view>
#include <vector>

#define XG_JNI(result, name) extern "C" JNIEXPORT result JNICALL Java_org_xnngraph_Native_##name

namespace xg::java {

inline xnng_model* as_model(jlong handle) { return reinterpret_cast<xnng_model*>(handle); }
inline xnng_session* as_session(jlong handle) { return reinterpret_cast<xnng_session*>(handle); }

// These return null if an exception is pending, or memory has run out and so one now is.
inline jbyteArray to_java(JNIEnv* env, std::string_view text) {
  const auto length = static_cast<jsize>(text.size());
  jbyteArray array = env->ExceptionCheck() ? nullptr : env->NewByteArray(length);
  if (array != nullptr) env->SetByteArrayRegion(array, 0, length, reinterpret_cast<const jbyte*>(text.data()));
  return array;
}

inline jlongArray to_java(JNIEnv* env, const int64_t* sizes, size_t rank) {
  const std::vector<jlong> values(sizes, sizes + rank);
  jlongArray array = env->ExceptionCheck() ? nullptr : env->NewLongArray(static_cast<jsize>(rank));
  if (array != nullptr && rank > 0) env->SetLongArrayRegion(array, 0, static_cast<jsize>(rank), values.data());
  return array;
}

inline std::string from_java(JNIEnv* env, jbyteArray array) {
  std::string text(env->GetArrayLength(array), 0);
  if (!text.empty())
    env->GetByteArrayRegion(array, 0, static_cast<jsize>(text.size()), reinterpret_cast<jbyte*>(text.data()));
  return text;
}

inline std::vector<int64_t> from_java(JNIEnv* env, jlongArray array) {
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
inline bool succeeded(JNIEnv* env, xnng_status status, const char* (*last_error)() = xnng_last_error) {
  if (status == XNNG_OK) return true;
  jobject error =
      construct(env, "org/xnngraph/XnnGraphException", "(I[B)V", static_cast<jint>(status), to_java(env, last_error()));
  if (error != nullptr) env->Throw(static_cast<jthrowable>(error));
  return false;
}

// `given` has a name and a value for each option, all ending in a null byte.
template <typename Set>
void for_each_option(JNIEnv* env, jbyteArray given, const Set& set) {
  const std::string texts = from_java(env, given);
  for (size_t at = 0; at < texts.size();) {
    const std::string_view name = &texts[at];
    const std::string_view value = &texts[at + name.size() + 1];
    set(name, value);
    at += name.size() + value.size() + 2;
  }
}

// Null, with an exception pending, if there are more than an array can hold.
inline jbyteArray to_java_bytes(JNIEnv* env, std::string_view bytes) {
  if (bytes.size() <= INT32_MAX) return to_java(env, bytes);
  if (!env->ExceptionCheck())
    env->ThrowNew(env->FindClass("java/lang/OutOfMemoryError"), "a Java array cannot hold 2 GiB");
  return nullptr;
}

}  // namespace xg::java
