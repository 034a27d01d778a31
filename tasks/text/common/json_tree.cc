#include "tasks/text/common/json_tree.h"

#include <bit>
#include <nlohmann/json.hpp>

#include "base/error.h"

namespace xg::text {

// Takes the events of nlohmann's parser.
class JsonTree::Builder {
 public:
  explicit Builder(JsonTree& tree) : tree_(tree) {}

  bool null() { return add(Kind::kNull, 0); }
  bool boolean(bool value) { return add(Kind::kBool, value); }
  bool number_integer(int64_t value) { return add(Kind::kInteger, value); }
  bool number_unsigned(uint64_t value) {
    return value <= INT64_MAX ? number_integer(value) : number_float(static_cast<double>(value), std::to_string(value));
  }
  bool number_float(double value, const std::string& digits) {
    return add(Kind::kFloat, std::bit_cast<int64_t>(value), digits);
  }
  bool string(const std::string& value) { return add(Kind::kString, 0, value); }
  bool binary(const nlohmann::json::binary_t&) { return false; }
  bool start_object(size_t) { return open(Kind::kObject); }
  bool start_array(size_t) { return open(Kind::kArray); }
  bool end_object() { return end_array(); }
  bool end_array() {
    tree_.nodes_[open_.back()].end = tree_.nodes_.size();
    open_.pop_back();
    return true;
  }
  bool key(const std::string& key) {
    tree_.strings_ += key;
    key_size_ = key.size();
    return true;
  }
  bool parse_error(size_t, const std::string&, const std::exception& error) {
    const std::string_view what = error.what();
    fail(tree_.code_, "not valid JSON: ", what.substr(what.find(' ') + 1, 200));
  }

 private:
  // So that whoever reads the tree may recurse.
  static constexpr size_t kDeepest = 64;

  bool add(Kind kind, int64_t number, std::string_view text = {}) {
    if (!open_.empty()) ++tree_.nodes_[open_.back()].number;
    tree_.nodes_.push_back({kind, static_cast<uint32_t>(tree_.strings_.size() - key_size_), key_size_,
                            static_cast<uint32_t>(text.size()), static_cast<uint32_t>(tree_.nodes_.size() + 1),
                            number});
    tree_.strings_ += text;
    key_size_ = 0;
    return true;
  }
  bool open(Kind kind) {
    if (open_.size() == kDeepest) fail(tree_.code_, "JSON is nested more than ", kDeepest, " deep");
    add(kind, 0);
    open_.push_back(tree_.nodes_.size() - 1);
    return true;
  }

  JsonTree& tree_;
  std::vector<size_t> open_;
  uint32_t key_size_ = 0;
};

JsonTree::JsonTree(std::string_view json, Code code) : code_(code) {
  if (json.size() > (1u << 30)) fail(code, "JSON of ", format_bytes(json.size()), " is too large");
  nodes_.reserve(json.size() / 12);
  strings_.reserve(json.size());
  Builder builder(*this);
  nlohmann::json::sax_parse(json.begin(), json.end(), &builder);
}

JsonValue JsonTree::root() const { return {this, 0}; }

std::string_view JsonValue::key() const {
  return is_missing() ? missing_key_ : std::string_view(tree_->strings_).substr(node().key, node().key_size);
}

std::string_view JsonValue::text() const {
  return std::string_view(tree_->strings_).substr(node().key + node().key_size, node().text_size);
}

void JsonValue::expect(bool condition, std::string_view what) const {
  if (condition) return;
  fail(tree_->code_, key().empty() ? "a JSON value" : cat('"', key(), '"'), is_missing() ? " is missing, and" : "",
       " must be ", what);
}

bool JsonValue::boolean() const {
  expect(kind() == Kind::kBool, "true or false");
  return node().number != 0;
}

int64_t JsonValue::integer() const {
  expect(kind() == Kind::kInteger, "an integer");
  return node().number;
}

int64_t JsonValue::integer(int64_t lowest, int64_t highest) const {
  if (integer() < lowest || integer() > highest) expect(false, cat("from ", lowest, " to ", highest));
  return integer();
}

double JsonValue::number() const {
  if (kind() == Kind::kInteger) return static_cast<double>(node().number);
  expect(kind() == Kind::kFloat, "a number");
  return std::bit_cast<double>(node().number);
}

std::string_view JsonValue::digits() const {
  expect(kind() == Kind::kFloat, "a number");
  return text();
}

std::string_view JsonValue::string() const {
  expect(kind() == Kind::kString, "a string");
  return text();
}

size_t JsonValue::size() const {
  if (is_null()) return 0;
  expect(kind() == Kind::kArray || kind() == Kind::kObject, "an array or an object");
  return node().number;
}

JsonValue JsonValue::operator[](std::string_view key) const {
  expect(kind() == Kind::kObject, "an object");
  Value found(tree_, kMissing, key);
  for (const Value member : *this) {
    if (member.key() == key) found = member;
  }
  return found;
}

JsonValue JsonValue::at(size_t index) const {
  if (index >= size()) expect(false, cat("an array of at least ", index + 1));
  Value item = begin();
  while (index-- > 0) ++item;
  return item;
}

}  // namespace xg::text
