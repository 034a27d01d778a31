#include "importers/pt2/archive/json.h"

#include <limits>
#include <nlohmann/json.hpp>

#include "base/error.h"

namespace xg::importers::pt2 {

// Receives nlohmann's events. Most of an export is metadata, which is dropped here before it takes any memory.
class Json::Reader {
 public:
  Reader(std::string_view what, MetadataFilter filter) : what_(what), filter_(filter) {}

  Json take_root() { return std::move(root_); }

  bool null() { return put(std::monostate()); }
  bool boolean(bool value) { return put(value); }
  bool number_integer(int64_t value) { return put(value); }
  bool number_unsigned(uint64_t value) {
    return value > INT64_MAX ? put(static_cast<double>(value)) : put(static_cast<int64_t>(value));
  }
  bool number_float(double value, const std::string& /*text*/) { return put(value); }
  bool binary(nlohmann::json::binary_t& /*bytes*/) { return false; }
  bool string(std::string& text) {
    const bool is_metadata = filter_ != nullptr && !open_.empty() && open_.back().key == "metadata";
    return (is_metadata && !filter_(key_, text)) || put(std::string(text));
  }
  bool key(std::string& text) {
    key_ = text;
    return true;
  }
  bool start_object(size_t /*count*/) { return open(Object()); }
  bool start_array(size_t /*count*/) { return open(Array()); }
  bool end_object() { return close(); }
  bool end_array() { return close(); }
  bool parse_error(size_t position, const std::string& /*token*/, const std::exception& /*error*/) {
    fail(Code::kInvalidModel, what_, " is not valid JSON, at byte ", position);
  }

 private:
  static constexpr size_t kMaxDepth = 200;
  static constexpr size_t kMaxValues = size_t{1} << 26;

  struct Container {
    std::string key;
    Json json;
  };

  template <typename T>
  bool put(T value) {
    Json json;
    json.value_ = std::move(value);
    return append(std::move(key_), std::move(json));
  }

  template <typename T>
  bool open(T container) {
    XG_REQUIRE(open_.size() < kMaxDepth, what_, " is nested more than ", kMaxDepth, " deep");
    open_.push_back({std::exchange(key_, {}), {}});
    open_.back().json.value_ = std::move(container);
    return true;
  }

  bool close() {
    Container done = std::move(open_.back());
    open_.pop_back();
    return append(std::move(done.key), std::move(done.json));
  }

  bool append(std::string key, Json json) {
    XG_REQUIRE(++values_ < kMaxValues, what_, " holds more than ", kMaxValues, " values");
    key_.clear();
    if (open_.empty()) {
      root_ = std::move(json);
    } else if (auto* object = std::get_if<Object>(&open_.back().json.value_)) {
      object->emplace_back(std::move(key), std::move(json));
    } else {
      std::get<Array>(open_.back().json.value_).push_back(std::move(json));
    }
    return true;
  }

  std::string_view what_;
  MetadataFilter filter_;
  std::vector<Container> open_;
  std::string key_;
  Json root_;
  size_t values_ = 0;
};

Json Json::parse(std::string_view text, std::string_view what, MetadataFilter filter) {
  Reader reader(what, filter);
  nlohmann::json::sax_parse(text.data(), text.data() + text.size(), &reader);
  return reader.take_root();
}

template <typename T>
const T& Json::get(const char* what) const {
  XG_REQUIRE(is<T>(), "the export's JSON is damaged: ", what, " was expected");
  return std::get<T>(value_);
}

bool Json::boolean() const { return get<bool>("true or false"); }
int64_t Json::integer() const { return get<int64_t>("a 64-bit integer"); }
const std::string& Json::text() const { return get<std::string>("a string"); }
const Json::Array& Json::items() const { return get<Array>("a list"); }
const Json::Object& Json::fields() const { return get<Object>("an object"); }

double Json::real() const {
  if (is<int64_t>()) return static_cast<double>(integer());
  if (is<std::string>()) {
    if (text() == "Infinity") return std::numeric_limits<double>::infinity();
    if (text() == "-Infinity") return -std::numeric_limits<double>::infinity();
    if (text() == "NaN") return std::numeric_limits<double>::quiet_NaN();
  }
  return get<double>("a number");
}

const Json* Json::find(std::string_view key) const {
  for (const auto& [name, value] : fields()) {
    if (name == key) return value.is_null() ? nullptr : &value;
  }
  return nullptr;
}

const Json& Json::operator[](std::string_view key) const {
  const Json* field = find(key);
  XG_REQUIRE(field != nullptr, "the export's JSON is damaged: the field \"", key, "\" is missing");
  return *field;
}

const std::pair<std::string, Json>& Json::only_field() const {
  XG_REQUIRE(fields().size() == 1, "the export's JSON is damaged: a union must have one field");
  return fields().front();
}

}  // namespace xg::importers::pt2
