#pragma once

#include <cstdint>
#include <cstring>
#include <string_view>
#include <vector>

namespace xg::text {

// Finds the keys that a text starts with.
class Trie {
 public:
  struct Entry {
    std::string_view key;
    int32_t value;  // Not negative. Of equal keys, the highest value is kept.
  };

  explicit Trie(std::vector<Entry> entries = {});

  // Calls visit(size, value) for each, shortest first. An empty key is never found.
  template <typename Visit>
  void for_each_prefix(std::string_view text, const Visit& visit) const {
    const Node* node = &nodes_[0];
    for (size_t size = 0; size < text.size();) {
      const void* label = std::memchr(labels_.data() + node->first_child, text[size], node->children);
      if (!label) return;
      node = &nodes_[static_cast<const char*>(label) - labels_.data()];
      ++size;
      if (node->value >= 0) visit(size, node->value);
    }
  }

 private:
  struct Node {
    uint32_t first_child = 0, children = 0;
    int32_t value = -1;
  };

  std::vector<Node> nodes_;
  std::vector<char> labels_;  // The byte that leads to each node.
};

}  // namespace xg::text
