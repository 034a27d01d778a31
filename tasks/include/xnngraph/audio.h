// Speech to text. See tasks.h.

#ifndef XNNGRAPH_AUDIO_H_
#define XNNGRAPH_AUDIO_H_

#include <xnngraph/tasks.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct xnng_transcriber xnng_transcriber;

XNNG_API xnng_status xnng_transcriber_create(const xnng_model* model, const xnng_session_options* options,
                                             xnng_transcriber** transcriber);
XNNG_API void xnng_transcriber_destroy(xnng_transcriber* transcriber);

typedef struct xnng_segment {
  double start_seconds;
  double end_seconds;
  const char* text;
} xnng_segment;

typedef struct xnng_transcribe_options {
  size_t struct_size;
  const char* language;  // A code such as "de". By default it is detected, if the model knows several.
  bool translate;        // Into English.
  bool timestamps;       // Cuts even 30 seconds or less into segments, which may change the words a little.
  // Called on the caller's thread as each segment is recognized. It may cancel.
  void (*on_segment)(void* context, const xnng_segment* segment);
  void* context;
} xnng_transcribe_options;

#define XNNG_TRANSCRIBE_OPTIONS_INIT XNNG_OPTIONS_INIT(xnng_transcribe_options)
XNNG_DEFINE_INIT(xnng_transcribe_options)

typedef struct xnng_transcript {
  const char* text;
  const char* language;  // "" if the model has no choice.
  size_t segment_count;
  const xnng_segment* const* segments;
  double audio_seconds;
  double compute_seconds;
} xnng_transcript;

// Takes the contents of a WAV, FLAC or MP3 file, of any length.
XNNG_API xnng_status xnng_transcriber_run_file(xnng_transcriber* transcriber, const void* data, size_t bytes,
                                               const xnng_transcribe_options* options,
                                               const xnng_transcript** transcript);

// Takes `count` samples from -1 to 1, those of the channels in turn, at `rate` a second for each channel.
XNNG_API xnng_status xnng_transcriber_run_samples(xnng_transcriber* transcriber, const float* samples, size_t count,
                                                  uint32_t rate, uint32_t channels,
                                                  const xnng_transcribe_options* options,
                                                  const xnng_transcript** transcript);

// From any thread: the run in progress fails with XNNG_CANCELLED after the model's present call.
XNNG_API void xnng_transcriber_cancel(xnng_transcriber* transcriber);

#ifdef __cplusplus
}
#endif

#endif  // XNNGRAPH_AUDIO_H_
