#pragma once

// A read-only JSON document that keeps the order of keys. It is two allocations, so a vocabulary loads quickly.

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/status.h"

namespace xg::text {

class JsonTree {
 public:
  enum class Kind : uint8_t { kNull, kBool, kInteger, kFloat, kString, kArray, kObject };
  class Value;

  // This, and a Value that is read as the wrong kind, throw `code`.
  JsonTree(std::string_view json, Code code);
  Value root() const;

 private:
  class Builder;
  struct Node {
    Kind kind;
    uint32_t key, key_size, text_size;  // In strings_, where the text follows the key.
    uint32_t end;                       // The node after the last descendant.
    int64_t number;                     // Or the count of children.
  };

  Code code_;
  std::vector<Node> nodes_;
  std::string strings_;
};

// Also the iterator over the children of an array or object.
class JsonTree::Value {
 public:
  Kind kind() const { return is_missing() ? Kind::kNull : node().kind; }
  bool is_null() const { return kind() == Kind::kNull; }
  bool is_missing() const { return index_ == kMissing; }
  std::string_view key() const;

  bool boolean() const;
  bool boolean_or(bool fallback) const { return is_null() ? fallback : boolean(); }
  int64_t integer() const;
  int64_t integer(int64_t lowest, int64_t highest) const;
  double number() const;
  std::string_view digits() const;  // A float as it was written.
  std::string_view string() const;
  std::string_view string_or(std::string_view fallback) const { return is_null() ? fallback : string(); }

  size_t size() const;
  Value operator[](std::string_view key) const;  // A missing member reads as null. `key` must outlive it.
  Value at(size_t index) const;

  Value begin() const { return {tree_, size() == 0 ? end().index_ : index_ + 1}; }
  Value end() const { return {tree_, is_missing() ? kMissing : node().end}; }
  Value operator*() const { return *this; }
  void operator++() { index_ = node().end; }
  bool operator==(const Value& other) const { return index_ == other.index_; }

 private:
  friend class JsonTree;
  static constexpr uint32_t kMissing = UINT32_MAX;

  Value(const JsonTree* tree, uint32_t index, std::string_view missing_key = {})
      : tree_(tree), index_(index), missing_key_(missing_key) {}
  const Node& node() const { return tree_->nodes_[index_]; }
  std::string_view text() const;
  void expect(bool condition, std::string_view what) const;

  const JsonTree* tree_;
  uint32_t index_;
  std::string_view missing_key_;
};

using JsonValue = JsonTree::Value;
using JsonKind = JsonTree::Kind;

}  // namespace xg::text
