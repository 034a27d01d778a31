#include "tasks/c_api.h"

#include <string>

namespace {
thread_local std::string last_error;
}

void xg::tasks::set_last_error(std::string_view message) { last_error = printable(message); }

const char* xnng_tasks_last_error() { return last_error.c_str(); }
