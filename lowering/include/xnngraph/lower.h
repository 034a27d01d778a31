// Lowering as a library call, in libxnngraph_lowering. It does what `xnngraph lower` does.
//
//   if (xnng_lower("model.pt2", "model.xnng", NULL, NULL)) puts(xnng_lower_last_error());
//
// Any number of threads may lower at once. The rules of xnngraph.h on compatibility hold here too.

#ifndef XNNGRAPH_LOWER_H_
#define XNNGRAPH_LOWER_H_

#include <xnngraph/xnngraph.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct xnng_lower_options {
  size_t struct_size;
  bool fully_delegated;    // Refuses, with every reason, unless all computing steps are XNNGraphs.
  bool quantized_inputs;   // The model takes its int8 inputs directly.
  bool quantized_outputs;  // The model returns its int8 outputs directly.
  bool last_logits_only;   // Of an output [batch, tokens, vocabulary], computes only the last token's.

  const char* quantize;     // "int8", "dynamic-int8", "8da4w", "float16" or "auto". NULL for none.
  int64_t group_size;       // Weights per scale, for "8da4w". 0 is the default, 32.
  const char* const* skip;  // Glob patterns for the modules that stay in float.
  size_t skip_count;
  const char* const* calibration_files;  // Typical inputs, a .npz or .npy file for each call. "int8" needs them.
  size_t calibration_count;

  // Called during long work, on the caller's thread. May be NULL.
  void (*progress)(void* context, const char* stage, size_t done, size_t total);
  void* progress_context;

  // What "auto" is to keep to: millions of bytes, a KL divergence, an SQNR in decibels. 0 for no limit.
  double most_mb;
  double most_kl;
  double least_sqnr;
  int64_t cache_bits;  // 16 or 8 stores a decoder's cache in so many. 0 leaves it as exported.
  bool round_only;     // Rounds all weights to 4 bits as they come, with no calibration.
  const char* const*
      sizes;  // Of an ONNX model's inputs, each as "batch=1", "length=1..512" or "image=1,3,height,width".
  size_t size_count;
  bool custom_operators;  // Takes operators that are unknown, for the application to provide.
} xnng_lower_options;

#define XNNG_LOWER_OPTIONS_INIT XNNG_OPTIONS_INIT(xnng_lower_options)
XNNG_DEFINE_INIT(xnng_lower_options)

typedef struct xnng_lower_report {
  const char* text;  // What was delegated, fused, quantized or relaxed, in lines for a person.
  uint64_t file_bytes;
  size_t delegate_steps;
  size_t kernel_steps;
  double sqnr_db;  // Against the float model, if this call quantized it and had inputs. Otherwise NaN.
  double kl;       // The same for the KL divergence of a decoder.
} xnng_lower_report;

// `source` is a .pt2, .onnx or .pte file. `destination` is a .xnng file, or a file for ExecuTorch if its name ends in
// .pte; it appears whole or not at all. `options` and `report` may be NULL. After a failure, *report is NULL.
XNNG_API xnng_status xnng_lower(const char* source, const char* destination, const xnng_lower_options* options,
                                xnng_lower_report** report);

// `report` may be NULL.
XNNG_API void xnng_lower_report_free(xnng_lower_report* report);

// The message of this thread's latest failure to lower, or "". It lasts until the thread's next one.
XNNG_API const char* xnng_lower_last_error(void);

#ifdef __cplusplus
}
#endif

#endif  // XNNGRAPH_LOWER_H_
