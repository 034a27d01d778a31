// The native methods of org.xnngraph.Native for models and sessions.

#include <cstring>

#include "bindings/java/jni_support.h"
#include "runtime/api/named_options.h"

using namespace xg::java;

namespace {

template <typename Read>
jbyteArray read_bytes(JNIEnv* env, const Read& read) {
  size_t size = 0;
  if (!succeeded(env, read(nullptr, size_t{0}, &size))) return nullptr;
  std::string bytes(size, '\0');
  return succeeded(env, read(bytes.data(), size, &size)) ? to_java_bytes(env, bytes) : nullptr;
}

template <typename Open, typename... Source>
jlong open_model(JNIEnv* env, jbyteArray given, Open open, Source... source) {
  xg::runtime::NamedOptions named;
  for_each_option(env, given, [&](std::string_view name, std::string_view value) { named.set(name, value); });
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

XG_JNI(jbyteArray, methodName)(JNIEnv* env, jclass, jlong model, jint index) {
  const xnng_method* method = xnng_model_method(as_model(model), index);
  return method == nullptr ? nullptr : to_java(env, method->name);
}

XG_JNI(jbyteArray, blob)(JNIEnv* env, jclass, jlong model, jbyteArray name) {
  const std::string text = from_java(env, name);
  return read_bytes(env, [&](auto... where) { return xnng_model_read_blob(as_model(model), text.data(), where...); });
}

XG_JNI(jobjectArray, ports)(JNIEnv* env, jclass, jlong model, jint index, jboolean inputs) {
  constexpr const char* kPort = "org/xnngraph/Port";
  constexpr jint kReferencesPerPort = 8;
  const xnng_method& method = *xnng_model_method(as_model(model), index);
  const auto count = static_cast<jsize>(inputs ? method.input_count : method.output_count);
  jclass type = env->FindClass(kPort);
  jobjectArray ports = type == nullptr ? nullptr : env->NewObjectArray(count, type, nullptr);
  for (jsize i = 0; i < count && !env->ExceptionCheck() && env->PushLocalFrame(kReferencesPerPort) == 0; ++i) {
    const xnng_port& port = *(inputs ? method.inputs : method.outputs)[i];
    jobject described = construct(env, kPort, "([B[BI[J[JFI)V", to_java(env, port.name), to_java(env, port.role),
                                  static_cast<jint>(port.dtype), to_java(env, port.min_shape, port.rank),
                                  to_java(env, port.max_shape, port.rank), port.is_quantized ? port.scale : 0.0F,
                                  static_cast<jint>(port.zero_point));
    if (described != nullptr) env->SetObjectArrayElement(ports, i, described);
    env->PopLocalFrame(nullptr);
  }
  return ports;
}

XG_JNI(void, closeModel)(JNIEnv*, jclass, jlong model) { xnng_model_close(as_model(model)); }

XG_JNI(jlong, createSession)(JNIEnv* env, jclass, jlong model, jint threads, jlong seed) {
  xnng_session_options options = XNNG_SESSION_OPTIONS_INIT;
  options.threads = threads;
  options.seed = static_cast<uint64_t>(seed);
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

XG_JNI(void, select)(JNIEnv* env, jclass, jlong session, jint method) {
  succeeded(env, xnng_session_select_method(as_session(session), method));
}

XG_JNI(void, cancel)(JNIEnv*, jclass, jlong session) { xnng_session_cancel(as_session(session)); }

XG_JNI(jbyteArray, saveState)(JNIEnv* env, jclass, jlong session) {
  return read_bytes(env, [&](auto... where) { return xnng_session_save_state(as_session(session), where...); });
}

XG_JNI(void, restoreState)(JNIEnv* env, jclass, jlong session, jbyteArray saved) {
  const std::string bytes = from_java(env, saved);
  succeeded(env, xnng_session_restore_state(as_session(session), bytes.data(), bytes.size()));
}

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
