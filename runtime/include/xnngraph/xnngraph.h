// xnngraph's C API: runs a lowered model.
//
//   xnng_model* model;
//   xnng_session* session;
//   xnng_tensor input = {XNNG_FLOAT32, 4, (int64_t[]){1, 3, 224, 224}, pixels, sizeof pixels}, output;
//   if (xnng_model_open("resnet50.xnng", NULL, &model) || xnng_session_create(model, NULL, &session) ||
//       xnng_session_set_input(session, 0, &input) || xnng_session_run(session) ||
//       xnng_session_output(session, 0, &output)) puts(xnng_last_error());
//
// Text and paths are UTF-8, on Windows too.
//
// Errors. A function that can fail returns a status, and xnng_last_error() then has the whole message. Results come
// last, and are cleared before anything else happens, so after a failure there is nothing to free. A null pointer is an
// error unless the comment allows it; functions that return no status then return 0 or NULL.
//
// Threads. A model may be used by any number of threads at once. A session may be used by any thread, but by one at a
// time. Sessions share their model's weights and nothing else. Both work on in the child of a fork(), unless they were
// in use during it.
//
// Compatibility. Later versions add functions, enum values, and fields at the end of structs other than xnng_tensor,
// xnng_named_constant, xnng_custom_result and xnng_custom_operator. So start option structs from their _INIT macro or
// their _init function, and use the library's structs by pointer.

#ifndef XNNGRAPH_XNNGRAPH_H_
#define XNNGRAPH_XNNGRAPH_H_

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#if defined(__GNUC__) && !defined(_WIN32)
#define XNNG_API __attribute__((visibility("default")))
#else
#define XNNG_API
#endif

// An options struct with its size, and zeros for the rest, which are the defaults.
#ifdef __cplusplus
#if __cplusplus >= 201402L
#define XNNG_CONSTEXPR constexpr
#else
#define XNNG_CONSTEXPR inline
#endif
#define XNNG_OPTIONS_INIT(type) (xnng_sized_options<type>())
extern "C++" {
template <typename Options>
XNNG_CONSTEXPR Options xnng_sized_options() {
  Options options = Options();
  options.struct_size = sizeof options;
  return options;
}
}
extern "C" {
#else
#define XNNG_OPTIONS_INIT(type) {.struct_size = sizeof(type)}
#endif

// The same as a function, such as xnng_model_options_init(), for languages that lack macros.
#define XNNG_DEFINE_INIT(type)                    \
  static inline type type##_init(void) {          \
    const type options = XNNG_OPTIONS_INIT(type); \
    return options;                               \
  }

// ---- Errors and versions

typedef enum xnng_status {
  XNNG_OK = 0,
  XNNG_INVALID_ARGUMENT = 1,  // An argument, or an input's dtype, shape or values.
  XNNG_INVALID_MODEL = 2,     // A damaged or foreign file.
  XNNG_UNSUPPORTED = 3,       // A sound model that this version or this CPU cannot run.
  XNNG_IO_ERROR = 4,
  XNNG_OUT_OF_MEMORY = 5,
  XNNG_NEEDS_RESET = 6,  // An earlier run failed after it had changed the state. See xnng_session_reset().
  XNNG_INTERNAL_ERROR = 7,
  XNNG_CANCELLED = 8,
  XNNG_STATUS_FORCE_32_BITS = 0x7FFFFFFF
} xnng_status;

// The message of this thread's latest failure, or "". It lasts until the thread's next failure.
XNNG_API const char* xnng_last_error(void);

// "major.minor.patch"
XNNG_API const char* xnng_version(void);

// The instruction set that xnngraph's own kernels use on this CPU, such as "AVX2" or "NEON".
XNNG_API const char* xnng_simd_target(void);

// ---- Tensors

typedef enum xnng_dtype {
  XNNG_FLOAT32 = 0,
  XNNG_FLOAT16 = 1,
  XNNG_BFLOAT16 = 2,
  XNNG_FLOAT64 = 3,
  XNNG_INT8 = 4,
  XNNG_UINT8 = 5,
  XNNG_INT16 = 6,
  XNNG_INT32 = 7,
  XNNG_INT64 = 8,
  XNNG_BOOL = 9,  // One byte, 0 or 1.
  XNNG_DTYPE_FORCE_32_BITS = 0x7FFFFFFF
} xnng_dtype;

// The bytes of an element and NumPy's name for it; 0 and NULL for an unknown dtype.
XNNG_API size_t xnng_dtype_size(xnng_dtype dtype);
XNNG_API const char* xnng_dtype_name(xnng_dtype dtype);

// A view of dense, row-major elements. It owns nothing.
typedef struct xnng_tensor {
  xnng_dtype dtype;
  size_t rank;
  const int64_t* shape;  // May be NULL if rank is 0.
  const void* data;      // May be NULL if bytes is 0.
  size_t bytes;
} xnng_tensor;

// ---- Models

typedef struct xnng_model xnng_model;

// The bytes that a bare XNNGraph payload refers to by a key.
typedef struct xnng_named_constant {
  const char* key;
  const void* data;
  size_t bytes;
} xnng_named_constant;

// A result of a custom operator. Its dtype and rank are the export's.
typedef struct xnng_custom_result {
  xnng_dtype dtype;
  size_t rank;
  int64_t* shape;  // For the shape rule to fill in.
  void* data;      // For the operator to fill in: dense, and 64-byte aligned. NULL for the shape rule.
  size_t bytes;
} xnng_custom_result;

typedef struct xnng_custom_call {
  // The arguments that the model passes, in order, without those that are None or left to their default. A number has
  // rank 0, a list of numbers rank 1, and a string is its UTF-8 bytes. A list of tensors is an argument for each.
  size_t argument_count;
  const xnng_tensor* arguments;
  const char* const* argument_names;
  size_t result_count;
  const xnng_custom_result* results;
  void* user_data;
} xnng_custom_call;

// Returns NULL, or a message with which the run fails. It is called on the thread of the run, and may not call its
// session.
typedef const char* (*xnng_custom_function)(const xnng_custom_call* call);

typedef struct xnng_custom_operator {
  const char* name;             // "namespace::name"
  xnng_custom_function shapes;  // The shape rule, called before each `run`. It may read the arguments' data.
  xnng_custom_function run;
  void* user_data;  // Must last as long as the model's sessions.
} xnng_custom_operator;

typedef struct xnng_model_options {
  size_t struct_size;
  // A folder that keeps the packed weights, so that later processes map them and need not pack again. It is created if
  // missing, may be shared by models and processes, and may be emptied at any time. If it cannot be written, the model
  // loads as without it. Past 16 models or 8 GiB, the least recently used go. Keep it where only your application can
  // write. NULL for none.
  const char* cache_folder;
  // For a bare XNNGraph payload. They are copied.
  const xnng_named_constant* constants;
  size_t constant_count;
  // Runs every delegate on XNNPACK, even where one of xnngraph's kernels is faster.
  bool xnnpack_only;
  // They are copied. A model that needs one that is missing fails to open, with XNNG_UNSUPPORTED.
  const xnng_custom_operator* custom_operators;
  size_t custom_operator_count;
} xnng_model_options;

#define XNNG_MODEL_OPTIONS_INIT XNNG_OPTIONS_INIT(xnng_model_options)
XNNG_DEFINE_INIT(xnng_model_options)

// Each of these opens and validates a .xnng file, or a bare XNNGraph payload as an ExecuTorch delegate is handed it.
// `options` may be NULL, and need not outlive the call.

// Maps the file. It may be deleted or renamed over at once. If it is written to, a call gives the old result or fails.
XNNG_API xnng_status xnng_model_open(const char* path, const xnng_model_options* options, xnng_model** model);

// Maps a part of an open file, such as an Android asset, at any offset. The descriptor stays the caller's, who may
// close it at once. On Windows it is one of the C library's.
XNNG_API xnng_status xnng_model_open_descriptor(int descriptor, uint64_t offset, uint64_t length,
                                                const xnng_model_options* options, xnng_model** model);

// Reads the caller's memory in place, at any alignment. It must stay as it is until the model is closed and its
// sessions are destroyed.
XNNG_API xnng_status xnng_model_open_buffer(const void* data, size_t bytes, const xnng_model_options* options,
                                            xnng_model** model);

// Gives up the handle, which may be NULL. Its sessions stay usable.
XNNG_API void xnng_model_close(xnng_model* model);

// Compares every weight with the file's checksum, which otherwise the first session does. Useful after a download.
XNNG_API xnng_status xnng_model_verify(const xnng_model* model);

// An input or an output. The four arrays have `rank` entries.
typedef struct xnng_port {
  const char* name;
  xnng_dtype dtype;
  size_t rank;
  const int64_t* min_shape;       // Equal to max_shape on a fixed axis.
  const int64_t* max_shape;       // INT64_MAX on an unbounded axis.
  const int64_t* example_shape;   // As the model was exported. Made up, on an axis that depends on data.
  const char* const* axis_texts;  // "224", "batch" or "2 * tokens". Axes with the same text have the same size.
  // If set, an element q stands for (q - zero_point) * scale, and lies from quantized_min to quantized_max.
  bool is_quantized;
  float scale;
  int32_t zero_point;
  int32_t quantized_min;
  int32_t quantized_max;
  const char* role;  // What it means to a task, such as "token_ids"; or "".
} xnng_port;

// These six are about the first method, which in most models is the only one.
XNNG_API size_t xnng_model_input_count(const xnng_model* model);
XNNG_API size_t xnng_model_output_count(const xnng_model* model);

// NULL if there is no such index. A port lasts until the model is closed.
XNNG_API const xnng_port* xnng_model_input(const xnng_model* model, size_t index);
XNNG_API const xnng_port* xnng_model_output(const xnng_model* model, size_t index);

XNNG_API xnng_status xnng_model_find_input(const xnng_model* model, const char* name, size_t* index);
XNNG_API xnng_status xnng_model_find_output(const xnng_model* model, const char* name, size_t* index);

// One of a model's programs. All share its weights, and in a session its state.
typedef struct xnng_method {
  const char* name;
  size_t input_count;
  const xnng_port* const* inputs;
  size_t output_count;
  const xnng_port* const* outputs;
} xnng_method;

XNNG_API size_t xnng_model_method_count(const xnng_model* model);
// NULL if there is no such index. It lasts until the model is closed.
XNNG_API const xnng_method* xnng_model_method(const xnng_model* model, size_t index);
XNNG_API xnng_status xnng_model_find_method(const xnng_model* model, const char* name, size_t* index);

// Blobs are named bytes that travel with a model, such as its tokenizer. This gives NULL if there is no such index.
XNNG_API const char* xnng_model_blob_name(const xnng_model* model, size_t index);

// Sets *bytes to the blob's size. Unless `buffer` is NULL, it then copies the blob from the file, and checks it.
XNNG_API xnng_status xnng_model_read_blob(const xnng_model* model, const char* name, void* buffer, size_t capacity,
                                          size_t* bytes);

// ---- Sessions

// One user of a model, with its own memory, threads and state (such as a KV cache).
typedef struct xnng_session xnng_session;

typedef struct xnng_session_options {
  size_t struct_size;
  // The caller's included; at most 256. 0 is one for each performance core that the process may use.
  size_t threads;
  // Of the model's random operators. Each run draws new numbers, and one seed always gives the same sequence of them,
  // which is part of the state.
  uint64_t seed;
} xnng_session_options;

#define XNNG_SESSION_OPTIONS_INIT XNNG_OPTIONS_INIT(xnng_session_options)
XNNG_DEFINE_INIT(xnng_session_options)

// A model's first session checks and packs its weights, and so takes longer. `options` may be NULL.
XNNG_API xnng_status xnng_session_create(const xnng_model* model, const xnng_session_options* options,
                                         xnng_session** session);

// `session` may be NULL.
XNNG_API void xnng_session_destroy(xnng_session* session);

XNNG_API size_t xnng_session_threads(const xnng_session* session);

// Chooses the method whose inputs, run, outputs and profile the functions below are about; at first it is method 0.
// Each method keeps its own inputs and outputs.
XNNG_API xnng_status xnng_session_select_method(xnng_session* session, size_t index);

// Checks the tensor against the input's port, and copies it. An input keeps its value from run to run.
// If the model writes to the input, pass back the output of the same name: it is then not copied, and each run updates
// it in place.
XNNG_API xnng_status xnng_session_set_input(xnng_session* session, size_t index, const xnng_tensor* tensor);

// The same without a copy: gives the input a shape and returns the session's own buffer, 64-byte aligned, to be filled.
// The buffer and its contents last until this input is given another shape. `bytes` may be NULL.
XNNG_API xnng_status xnng_session_input_buffer(xnng_session* session, size_t index, size_t rank, const int64_t* shape,
                                               void** data, size_t* bytes);

// Runs the model on its inputs, all of which must have been set. With the shapes of the last run it allocates nothing.
// After a failure the session is as it was, unless the state had been written: then runs give XNNG_NEEDS_RESET.
XNNG_API xnng_status xnng_session_run(xnng_session* session);

// Any thread may call this. The run in progress, if there is one, fails with XNNG_CANCELLED before its next step.
XNNG_API void xnng_session_cancel(xnng_session* session);

// A view of an output of the last run, which must have succeeded. Its shape and data last until the next run.
XNNG_API xnng_status xnng_session_output(xnng_session* session, size_t index, xnng_tensor* tensor);

// Returns the state to what it was when the session was created. Inputs and outputs stay.
XNNG_API xnng_status xnng_session_reset(xnng_session* session);

// Sets *bytes to the size of the saved state, and unless `buffer` is NULL writes it there. Zeros take no room.
XNNG_API xnng_status xnng_session_save_state(xnng_session* session, void* buffer, size_t capacity, size_t* bytes);

// Takes what any session of the same model file has saved. After a failure the state is as it was.
XNNG_API xnng_status xnng_session_restore_state(xnng_session* session, const void* data, size_t bytes);

// ---- Profiling

typedef struct xnng_step_profile {
  const char* kind;       // "Delegate", or a kernel such as "Attention".
  const char* fast_path;  // The kernel that stood in for XNNPACK, or "".
  const char* target;     // Of the step's first node: its PyTorch operator, module path and file:line, or "".
  const char* module;
  const char* source;
  double start_seconds;  // From the start of the run.
  double seconds;
  double operations;  // A multiply-add is two. 0 for a step that mostly moves memory.
  double bytes;       // Of operands and weights.
} xnng_step_profile;

// While it is on, each run times its steps.
XNNG_API xnng_status xnng_session_set_profiling(xnng_session* session, bool on);

// The steps of the last run that succeeded with profiling on. An entry lasts until the next run; NULL if there is none.
XNNG_API size_t xnng_session_profile_count(const xnng_session* session);
XNNG_API const xnng_step_profile* xnng_session_profile(const xnng_session* session, size_t index);

#ifdef __cplusplus
}
#endif

#endif  // XNNGRAPH_XNNGRAPH_H_
