// Labels for images. See tasks.h.

#ifndef XNNGRAPH_IMAGE_H_
#define XNNGRAPH_IMAGE_H_

#include <xnngraph/tasks.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct xnng_classifier xnng_classifier;

XNNG_API xnng_status xnng_classifier_create(const xnng_model* model, const xnng_session_options* options,
                                            xnng_classifier** classifier);
XNNG_API void xnng_classifier_destroy(xnng_classifier* classifier);

// This struct never grows.
typedef struct xnng_label {
  const char* name;
  size_t index;  // Among the model's classes.
  float score;   // From 0 to 1.
} xnng_label;

// Takes the contents of a JPEG or PNG file, and turns the photo upright. Gives every label, best first.
XNNG_API xnng_status xnng_classifier_run_file(xnng_classifier* classifier, const void* data, size_t bytes,
                                              const xnng_label** labels, size_t* count);

// Takes `height` rows of `width` pixels, from the top, with no gaps. A pixel has 1 to 4 bytes: grey, grey and alpha,
// RGB or RGBA. Alpha is ignored.
XNNG_API xnng_status xnng_classifier_run_pixels(xnng_classifier* classifier, const uint8_t* pixels, size_t bytes,
                                                size_t width, size_t height, const xnng_label** labels, size_t* count);

#ifdef __cplusplus
}
#endif

#endif  // XNNGRAPH_IMAGE_H_
