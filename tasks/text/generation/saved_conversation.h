#pragma once

#include <string>
#include <string_view>

#include "tasks/text/generation/conversation.h"
#include "tasks/text/generation/language_model.h"

namespace xg::text {

struct SavedConversation {
  Conversation conversation;
  LanguageModel::Saved cache;  // Its state names the model, and has a checksum of its own.
};

std::string write_saved(const SavedConversation& saved);
SavedConversation read_saved(std::string_view bytes);

}  // namespace xg::text
