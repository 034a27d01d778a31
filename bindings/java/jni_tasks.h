#pragma once

// What the native methods of org.xnngraph.NativeTasks share.

#include <xnngraph/tasks.h>

#include "bindings/java/jni_support.h"

#define XG_TASK_JNI(result, name) extern "C" JNIEXPORT result JNICALL Java_org_xnngraph_NativeTasks_##name

namespace xg::java {

inline bool task_succeeded(JNIEnv* env, xnng_status status) { return succeeded(env, status, xnng_tasks_last_error); }

template <typename Handle>
jlong create_task(JNIEnv* env, xnng_status (*make)(const xnng_model*, const xnng_session_options*, Handle**),
                  jlong model, jint threads) {
  xnng_session_options options = XNNG_SESSION_OPTIONS_INIT;
  options.threads = threads;
  Handle* made = nullptr;
  task_succeeded(env, make(as_model(model), &options, &made));
  return reinterpret_cast<jlong>(made);
}

}  // namespace xg::java
