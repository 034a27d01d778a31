#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <string_view>
#include <vector>

#include "base/os/mapped_file.h"

namespace xg::importers::pt2 {

// One object of a pickle. Objects may be shared, and may form cycles.
struct Pickled {
  enum class Kind : uint8_t {
    kNone,
    kInteger,  // Also a bool.
    kFloat,
    kText,        // Also bytes.
    kSequence,    // A tuple, list or set.
    kDict,        // `items` alternates keys and values.
    kGlobal,      // `text` is "module.name".
    kCall,        // `text` names what would have been called with `arguments`. `items` were added to its result.
    kPersistent,  // `arguments` is the id.
  };

  Kind kind = Kind::kNone;
  int64_t integer = 0;
  double real = 0;
  std::string text;
  std::vector<const Pickled*> items;
  const Pickled* arguments = nullptr;
  const Pickled* state = nullptr;  // What __setstate__ would have been given.

  // These throw if the object is not of that form.
  const Pickled& argument(size_t index) const;
  int64_t as_integer() const;
  std::vector<int64_t> as_integers() const;

  const Pickled* find(std::string_view key) const;  // In a dict.
};

// Reads protocols 2 to 5 as data. Nothing is imported, looked up or called: a call is only recorded.
class Pickle {
 public:
  explicit Pickle(Bytes bytes);
  Pickle(const Pickle&) = delete;
  Pickle& operator=(const Pickle&) = delete;

  const Pickled& root() const { return *root_; }

 private:
  std::deque<Pickled> objects_;
  const Pickled* root_ = nullptr;
};

}  // namespace xg::importers::pt2
