// Replays a folder that test/raw_calls.py has written through the C API, and compares the outputs with the recorded
// ones: replay FOLDER

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <xnngraph/xnngraph.h>

enum { kMaxRank = 16, kMaxPath = 4096 };

// 40 dB. Another CPU may round a quantized value the other way.
static const double kMostNoise = 1e-4;

static const char* folder;

static void require(bool condition, const char* problem) {
  if (condition) return;
  fprintf(stderr, "%s: %s\n", folder, problem);
  exit(1);
}

static void check(xnng_status status) { require(status == XNNG_OK, xnng_last_error()); }

static const char* path_of(const char* name) {
  static char path[kMaxPath];
  snprintf(path, sizeof path, "%s/%s", folder, name);
  return path;
}

static void read_exactly(const char* kind, size_t call, size_t index, void* data, size_t bytes) {
  char name[64];
  snprintf(name, sizeof name, "%s%zu_%zu", kind, call, index);
  FILE* file = fopen(path_of(name), "rb");
  require(file != NULL && fread(data, 1, bytes, file) == bytes && fgetc(file) == EOF, "a tensor's size differs");
  fclose(file);
}

// False at the end of the file.
static bool set_input(xnng_session* session, FILE* shapes, size_t call, size_t index) {
  size_t rank = 0;
  int64_t shape[kMaxRank];
  if (fscanf(shapes, "%zu", &rank) != 1 || rank > kMaxRank) return false;
  for (size_t axis = 0; axis < rank; ++axis) require(fscanf(shapes, "%" SCNd64, &shape[axis]) == 1, "bad shapes.txt");
  void* data = NULL;
  size_t bytes = 0;
  check(xnng_session_input_buffer(session, index, rank, shape, &data, &bytes));
  read_exactly("in", call, index, data, bytes);
  return true;
}

// The power of the difference from the recorded output, relative to that output's.
static double relative_noise(xnng_session* session, size_t call, size_t index) {
  xnng_tensor output;
  check(xnng_session_output(session, index, &output));
  float* want = malloc(output.bytes + 1);
  require(want != NULL, "out of memory");
  read_exactly("want", call, index, want, output.bytes);
  double ratio = 0;
  if (memcmp(output.data, (const void*)want, output.bytes) != 0) {
    require(output.dtype == XNNG_FLOAT32, "an output that is not float32 differs");
    const float* got = output.data;
    double noise = 0;
    double signal = 0;
    for (size_t i = 0; i < output.bytes / sizeof(float); ++i) {
      noise += (double)(got[i] - want[i]) * (got[i] - want[i]);
      signal += (double)want[i] * want[i];
    }
    ratio = noise / signal;
  }
  free(want);
  return ratio;
}

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  folder = argv[1];
  xnng_model* model = NULL;
  xnng_session* session = NULL;
  check(xnng_model_open(path_of("model.xnng"), NULL, &model));
  check(xnng_session_create(model, NULL, &session));
  FILE* shapes = fopen(path_of("shapes.txt"), "r");
  require(shapes != NULL, "there is no shapes.txt");

  size_t call = 0;
  double worst = 0;
  for (; set_input(session, shapes, call, 0); ++call) {
    for (size_t i = 1; i < xnng_model_input_count(model); ++i) {
      require(set_input(session, shapes, call, i), "bad shapes.txt");
    }
    check(xnng_session_run(session));
    for (size_t i = 0; i < xnng_model_output_count(model); ++i) {
      const double noise = relative_noise(session, call, i);
      if (noise > worst || isnan(noise)) worst = noise;
    }
  }
  printf("%s: %zu calls on %s, relative noise %.2g\n", folder, call, xnng_simd_target(), worst);
  require(call > 0 && worst <= kMostNoise, "the outputs differ");
  fclose(shapes);
  xnng_session_destroy(session);
  xnng_model_close(model);
  return 0;
}
