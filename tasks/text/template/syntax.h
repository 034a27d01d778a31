#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace xg::text::jinja {

// A statement or an expression. The comments say what its parts are.
struct Node {
  enum Kind {
    kAbsent,  // In place of an optional part.
    kString,
    kInteger,
    kFloat,
    kName,
    kList,
    kTuple,
    kDict,       // Key, value, key, value...
    kAttribute,  // The owner.
    kItem,       // The owner, the key.
    kSlice,      // The owner, start, stop, step.
    kCall,       // The function, the arguments.
    kFilter,     // The subject, the arguments.
    kTest,       // The subject, the arguments.
    kKeyword,    // A named argument's value, or a parameter's default.
    kNot,
    kAnd,
    kOr,
    kOperator,    // Two operands.
    kComparison,  // The first operand, and a kKeyword for each sign and further operand.
    kChoice,      // The condition, the value if true, the value if false.
    kCaptured,    // A body whose output is the value.

    kBody,
    kScope,   // A body with variables of its own.
    kOutput,  // The value.
    kIf,      // Condition, body, condition, body..., and perhaps the last body.
    kFor,     // The target, the items, the condition, the body, the `else` body.
    kSet,     // The target, the value.
    kMacro,   // The body, and a kKeyword for each parameter.
    kBreak,
    kContinue,
  };

  Kind kind = kAbsent;
  int line = 0;
  int height = 0;
  std::string text;  // A name, a sign, or a literal's content.
  std::vector<Node> parts;
};

Node parse(std::string_view source);

}  // namespace xg::text::jinja
