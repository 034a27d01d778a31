#include "tasks/text/generation/conversation.h"

#include <algorithm>

#include "tasks/text/common/users_json.h"

namespace xg::text {

Conversation::Conversation(std::string_view json) {
  const OrderedJson given = within("messages", [&] { return parse_users_json(json); });
  const OrderedJson& messages = given.contains("messages") ? given["messages"] : given;
  if (!messages.is_array()) {
    fail(Code::kInvalidArgument, R"(the messages must be an array, or an object that has one as "messages")");
  }
  for (const OrderedJson& message : messages) {
    if (!message.contains("role") || !message["role"].is_string() ||
        (message.value("content", OrderedJson()).is_null() && !message.contains("tool_calls"))) {
      fail(Code::kInvalidArgument, "message ", messages_.size() + 1,
           R"( must be an object with a "role" and a "content")");
    }
    messages_.push_back({message["role"] == "user", message.dump()});
  }
  if (!given.is_object()) return;
  for (const auto& [name, value] : given.items()) {
    if (name != "messages") variables_ += cat(',', OrderedJson(name).dump(), ':', value.dump());
  }
  has_tools_ = given.contains("tools") && !given["tools"].is_null();
}

std::string Conversation::json() const {
  std::string list;
  for (const Message& message : messages_) list += cat(list.empty() ? "" : ",", message.json);
  return cat(R"({"messages":[)", list, ']', variables_, '}');
}

void Conversation::add(std::string_view role, std::string_view content) try {
  messages_.push_back({role == "user", OrderedJson{{"role", role}, {"content", content}}.dump()});
} catch (const nlohmann::json::exception&) {
  fail(Code::kInvalidArgument, "the message is not valid UTF-8");
}

size_t Conversation::drop_oldest_turn() {
  const auto first = std::ranges::find_if(messages_, &Message::is_users);
  const auto next =
      first == messages_.end() ? first : std::ranges::find_if(first + 1, messages_.end(), &Message::is_users);
  if (next == messages_.end()) return 0;
  const auto count = static_cast<size_t>(next - first);
  messages_.erase(first, next);
  return count;
}

}  // namespace xg::text
