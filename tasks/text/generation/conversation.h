#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace xg::text {

// Messages, and whatever else the user gives a chat template.
class Conversation {
 public:
  Conversation() = default;
  // An array of messages, or an object that has one as "messages".
  explicit Conversation(std::string_view json);

  std::string json() const;  // An object.
  bool has_tools() const { return has_tools_; }
  bool is_empty() const { return messages_.empty(); }

  void add(std::string_view role, std::string_view content);
  // Drops a user's message with all up to the next, but not what comes before the first, nor the last. Returns how many
  // messages went.
  size_t drop_oldest_turn();

 private:
  struct Message {
    bool is_users;
    std::string json;
  };

  std::vector<Message> messages_;
  std::string variables_;  // JSON members, each after a comma.
  bool has_tools_ = false;
};

}  // namespace xg::text
