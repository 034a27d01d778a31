#pragma once

#include <string_view>

#include "tasks/text/marked_text.h"
#include "tasks/text/template/syntax.h"

namespace xg::text {

// A Jinja template, which renders as transformers' apply_chat_template() does, in bounded time and memory. Immutable.
class ChatTemplate {
 public:
  explicit ChatTemplate(std::string_view source);

  // Each is a JSON object of variables. Whatever comes from the first, which prevails, is marked as a user's, but for
  // the name of a message's role: templates build control tokens from that.
  MarkedText render(std::string_view users_json, std::string_view trusted_json) const;

 private:
  jinja::Node root_;
};

}  // namespace xg::text
