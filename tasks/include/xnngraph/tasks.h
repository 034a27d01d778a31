// What text.h, audio.h and image.h share. They are the API of libxnngraph_tasks, for the models of `xnngraph-export`.
//
// The rules of xnngraph.h on errors and compatibility hold here too. All text is UTF-8. One thread at a time may use a
// handle, and a result lasts until its next call. A model may be closed once a handle has been made from it, and
// `options` may always be NULL.

#ifndef XNNGRAPH_TASKS_H_
#define XNNGRAPH_TASKS_H_

#include <xnngraph/xnngraph.h>

#ifdef __cplusplus
extern "C" {
#endif

// The message of this thread's latest failure in this library, or "". It lasts until the thread's next one.
XNNG_API const char* xnng_tasks_last_error(void);

#ifdef __cplusplus
}
#endif

#endif  // XNNGRAPH_TASKS_H_
