#pragma once

// Finds the parts of a .pte file, and of the .ptd files beside it. Every range is checked against its file.

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "base/os/mapped_file.h"
#include "executorch/pte_generated.h"

namespace xg::executorch {

inline constexpr std::string_view kXnnpackBackend = "XnnpackBackend";

inline std::string_view text_of(const flatbuffers::String* text) {
  return text == nullptr ? std::string_view() : text->string_view();
}

class PteFile {
 public:
  explicit PteFile(const std::string& path);

  const et::Program& program() const { return *program_; }

  Bytes payload(const et::Delegate& delegate) const;
  Bytes constant(uint32_t index, uint64_t size) const;
  // From this file, or else from the .ptd of the same name, or else from any .ptd in its folder.
  Bytes named_data(std::string_view key);

  // Gives back the memory that reading `part` took.
  void release(Bytes part) const;

 private:
  struct Source {
    std::filesystem::path path;
    MappedFile file;
    std::vector<Bytes> segments;
    std::unordered_map<std::string_view, Bytes> named;
  };

  static Source open_data_file(const std::filesystem::path& path);
  void open_neighbours();
  std::optional<Bytes> find_in_neighbours(std::string_view key) const;

  Source own_;
  const et::Program* program_ = nullptr;
  std::optional<Source> namesake_;
  std::optional<std::vector<Source>> neighbours_;
  std::string unreadable_;  // Why neighbours were left out.
};

}  // namespace xg::executorch
