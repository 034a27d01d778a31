// A program written against version 0.1 of the C API, which runs files that version 0.1 wrote: api FILE.xnng...
// Neither it nor those files may change. make_golden.py describes the .txt beside each.

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <xnngraph/xnngraph.h>

// Programs that are compiled already rely on these numbers.
_Static_assert(XNNG_INVALID_ARGUMENT == 1 && XNNG_INVALID_MODEL == 2 && XNNG_UNSUPPORTED == 3 && XNNG_IO_ERROR == 4 &&
                   XNNG_OUT_OF_MEMORY == 5 && XNNG_NEEDS_RESET == 6 && XNNG_INTERNAL_ERROR == 7,
               "a status has moved");
_Static_assert(XNNG_FLOAT32 == 0 && XNNG_FLOAT16 == 1 && XNNG_BFLOAT16 == 2 && XNNG_FLOAT64 == 3 && XNNG_INT8 == 4 &&
                   XNNG_UINT8 == 5 && XNNG_INT16 == 6 && XNNG_INT32 == 7 && XNNG_INT64 == 8 && XNNG_BOOL == 9,
               "a dtype has moved");
#if SIZE_MAX == UINT64_MAX
_Static_assert(sizeof(xnng_tensor) == 40 && sizeof(xnng_named_constant) == 24 &&
                   offsetof(xnng_model_options, xnnpack_only) == 32 && offsetof(xnng_session_options, threads) == 8 &&
                   offsetof(xnng_port, quantized_max) == 72 && offsetof(xnng_step_profile, bytes) == 64,
               "a field has moved");
#endif

enum { kMaxRank = 16, kMaxElements = 4096, kMaxFile = 1 << 16, kMaxPath = 4096, kKindCount = 13 };

static const char* const kKinds[kKindCount] = {"Delegate", "Map",   "Copy",           "Gather",    "Scatter",
                                               "Reduce",   "Scan",  "Sort",           "Normalize", "Attention",
                                               "Rope",     "Check", "QuantizedMatmul"};
static bool has_run[kKindCount];
static const char* path = "";

#define REQUIRE(condition) require(condition, #condition)

static void require(bool holds, const char* condition) {
  if (holds) return;
  fprintf(stderr, "%s: failed: %s\nThe last error: %s\n", path, condition, xnng_last_error());
  exit(1);
}

typedef struct {
  size_t rank;
  int64_t shape[kMaxRank];
  size_t count;
  double values[kMaxElements];
} Recorded;

static double read_number(FILE* text) {
  char word[64];
  REQUIRE(fscanf(text, "%63s", word) == 1);
  return strtod(word, NULL);
}

static void read_tensor(FILE* text, const xnng_port* port, Recorded* tensor) {
  tensor->rank = (size_t)read_number(text);
  tensor->count = 1;
  REQUIRE(tensor->rank == port->rank && tensor->rank <= kMaxRank);
  for (size_t axis = 0; axis < tensor->rank; ++axis) {
    tensor->shape[axis] = (int64_t)read_number(text);
    tensor->count *= (size_t)tensor->shape[axis];
    REQUIRE(port->min_shape[axis] <= tensor->shape[axis] && tensor->shape[axis] <= port->max_shape[axis]);
    REQUIRE(port->example_shape[axis] > 0 && port->axis_texts[axis][0] != '\0');
  }
  REQUIRE(tensor->count <= kMaxElements && !port->is_quantized);
  for (size_t i = 0; i < tensor->count; ++i) tensor->values[i] = read_number(text);
}

static void set_input(xnng_session* session, size_t index, xnng_dtype dtype, const Recorded* input) {
  void* data = NULL;
  size_t bytes = 0;
  REQUIRE(xnng_session_input_buffer(session, index, input->rank, input->shape, &data, &bytes) == XNNG_OK);
  REQUIRE(bytes == input->count * xnng_dtype_size(dtype));
  if (dtype == XNNG_INT64) {
    for (size_t i = 0; i < input->count; ++i) ((int64_t*)data)[i] = (int64_t)input->values[i];
    return;
  }
  static float floats[kMaxElements];
  for (size_t i = 0; i < input->count; ++i) floats[i] = (float)input->values[i];
  const xnng_tensor tensor = {XNNG_FLOAT32, input->rank, input->shape, floats, bytes};
  REQUIRE(xnng_session_set_input(session, index, &tensor) == XNNG_OK);
}

static double magnitude(double number) { return number < 0 ? -number : number; }

static void check_output(const xnng_tensor* got, const Recorded* want, double tolerance) {
  REQUIRE(got->rank == want->rank && got->bytes == want->count * xnng_dtype_size(got->dtype));
  for (size_t axis = 0; axis < want->rank; ++axis) REQUIRE(got->shape[axis] == want->shape[axis]);
  double largest = 0;
  for (size_t i = 0; i < want->count; ++i) {
    if (magnitude(want->values[i]) > largest) largest = magnitude(want->values[i]);
  }
  for (size_t i = 0; i < want->count; ++i) {
    if (got->dtype == XNNG_FLOAT32) {
      REQUIRE(magnitude(((const float*)got->data)[i] - want->values[i]) <= tolerance * largest);
    } else if (got->dtype == XNNG_INT64) {
      REQUIRE(((const int64_t*)got->data)[i] == (int64_t)want->values[i]);
    } else {
      REQUIRE(got->dtype == XNNG_BOOL && ((const uint8_t*)got->data)[i] == (uint8_t)want->values[i]);
    }
  }
}

static void replay(const xnng_model* model, xnng_session* session) {
  static Recorded recorded;
  char name[kMaxPath];
  snprintf(name, sizeof name, "%.*s.txt", (int)(strlen(path) - strlen(".xnng")), path);
  FILE* text = fopen(name, "r");
  REQUIRE(text != NULL);
  const double tolerance = read_number(text);
  for (int calls = (int)read_number(text); calls > 0; --calls) {
    size_t found = 0;
    for (size_t i = 0; i < xnng_model_input_count(model); ++i) {
      const xnng_port* port = xnng_model_input(model, i);
      REQUIRE(xnng_model_find_input(model, port->name, &found) == XNNG_OK && found == i);
      read_tensor(text, port, &recorded);
      set_input(session, i, port->dtype, &recorded);
    }
    REQUIRE(xnng_session_run(session) == XNNG_OK);
    for (size_t i = 0; i < xnng_model_output_count(model); ++i) {
      const xnng_port* port = xnng_model_output(model, i);
      REQUIRE(xnng_model_find_output(model, port->name, &found) == XNNG_OK && found == i);
      xnng_tensor output;
      REQUIRE(xnng_session_output(session, i, &output) == XNNG_OK && output.dtype == port->dtype);
      read_tensor(text, port, &recorded);
      check_output(&output, &recorded, tolerance);
    }
  }
  char rest = 0;
  REQUIRE(fscanf(text, " %c", &rest) == EOF);
  fclose(text);
}

// Replays twice, with a reset between, and closes the model.
static void check_model(xnng_model* model, size_t threads) {
  xnng_session_options options = XNNG_SESSION_OPTIONS_INIT;
  options.threads = threads;
  xnng_session* session = NULL;
  REQUIRE(xnng_model_verify(model) == XNNG_OK);
  REQUIRE(xnng_session_create(model, &options, &session) == XNNG_OK && xnng_session_threads(session) == threads);
  REQUIRE(xnng_session_run(session) == XNNG_INVALID_ARGUMENT);
  replay(model, session);
  REQUIRE(xnng_session_reset(session) == XNNG_OK && xnng_session_set_profiling(session, true) == XNNG_OK);
  replay(model, session);
  for (size_t step = 0; step < xnng_session_profile_count(session); ++step) {
    for (int kind = 0; kind < kKindCount; ++kind) {
      if (strcmp(xnng_session_profile(session, step)->kind, kKinds[kind]) == 0) has_run[kind] = true;
    }
  }
  xnng_model_close(model);
  xnng_session_destroy(session);
}

static void check_file(void) {
  xnng_model* model = NULL;
  REQUIRE(xnng_model_open(path, NULL, &model) == XNNG_OK);
  check_model(model, 1);

  static _Alignas(16) char bytes[kMaxFile];
  const int descriptor = open(path, O_RDONLY);
  REQUIRE(descriptor >= 0);
  const ssize_t size = read(descriptor, bytes, sizeof bytes);
  REQUIRE(size > 0 && size < kMaxFile);
  REQUIRE(xnng_model_open_descriptor(descriptor, 0, (uint64_t)size, NULL, &model) == XNNG_OK);
  close(descriptor);
  check_model(model, 2);

  xnng_model_options options = XNNG_MODEL_OPTIONS_INIT;
  options.xnnpack_only = true;
  REQUIRE(xnng_model_open_buffer(bytes, (size_t)size, &options, &model) == XNNG_OK);
  check_model(model, 1);

  REQUIRE(xnng_model_open_buffer(bytes, (size_t)size - 1, NULL, &model) == XNNG_INVALID_MODEL && model == NULL);
  bytes[11] = 0x7F;  // The format version's highest byte.
  REQUIRE(xnng_model_open_buffer(bytes, (size_t)size, NULL, &model) == XNNG_UNSUPPORTED);
}

int main(int argc, char** argv) {
  REQUIRE(strcmp(xnng_dtype_name(XNNG_INT64), "int64") == 0);
  for (int i = 1; i < argc; ++i) {
    path = argv[i];
    check_file();
  }
  path = "no file has this kind of step";
  for (int kind = 0; kind < kKindCount; ++kind) require(has_run[kind], kKinds[kind]);
  printf("%d files pass with version %s on %s\n", argc - 1, xnng_version(), xnng_simd_target());
  return 0;
}
