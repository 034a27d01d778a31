#include "tasks/text/tokenizer/trie.h"

#include <algorithm>

namespace xg::text {

Trie::Trie(std::vector<Entry> entries) : nodes_(1), labels_(1) {
  std::sort(entries.begin(), entries.end(), [](const Entry& a, const Entry& b) { return a.key < b.key; });
  struct Branch {
    size_t node, begin, end, depth;
  };
  std::vector<Branch> branches = {{0, 0, entries.size(), 0}};
  while (!branches.empty()) {
    auto [node, at, end, depth] = branches.back();
    branches.pop_back();
    for (; at < end && entries[at].key.size() == depth; ++at) {
      nodes_[node].value = std::max(nodes_[node].value, entries[at].value);
    }
    nodes_[node].first_child = nodes_.size();
    while (at < end) {
      const size_t begin = at;
      const char label = entries[at].key[depth];
      while (at < end && entries[at].key[depth] == label) ++at;
      branches.push_back({nodes_.size(), begin, at, depth + 1});
      nodes_.emplace_back();
      labels_.push_back(label);
      ++nodes_[node].children;
    }
  }
}

}  // namespace xg::text
