#pragma once

#include "tasks/text/template/syntax.h"
#include "tasks/text/template/value.h"

namespace xg::text::jinja {

// The output of a template. `variables` is a dict.
Text interpret(const Node& root, const Value& variables);

}  // namespace xg::text::jinja
