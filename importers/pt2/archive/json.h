#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

namespace xg::importers::pt2 {

// A compact JSON tree whose accessors throw kInvalidModel on a missing field or a wrong type.
class Json {
 public:
  using Array = std::vector<Json>;
  using Object = std::vector<std::pair<std::string, Json>>;

  // Is shown each string field of an object named "metadata". It may shorten the text, and returns whether to keep it.
  using MetadataFilter = bool (*)(std::string_view key, std::string& text);

  static Json parse(std::string_view text, std::string_view what, MetadataFilter filter = nullptr);

  template <typename T>
  bool is() const {
    return std::holds_alternative<T>(value_);
  }
  bool is_null() const { return is<std::monostate>(); }

  bool boolean() const;
  int64_t integer() const;
  double real() const;  // Also takes an integer, and the strings that stand for infinities and NaN.
  const std::string& text() const;
  const Array& items() const;
  const Object& fields() const;

  const Json& operator[](std::string_view key) const;
  const Json* find(std::string_view key) const;  // Null if the field is absent or null.
  const std::pair<std::string, Json>& only_field() const;

 private:
  class Reader;

  template <typename T>
  const T& get(const char* what) const;

  std::variant<std::monostate, bool, int64_t, double, std::string, Array, Object> value_;
};

}  // namespace xg::importers::pt2
