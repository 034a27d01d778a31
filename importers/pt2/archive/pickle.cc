#include "importers/pt2/archive/pickle.h"

#include <algorithm>
#include <array>
#include <bit>
#include <unordered_map>

#include "base/error.h"
#include "formats/byte_cursor.h"

namespace xg::importers::pt2 {
namespace {

double big_endian_double(uint64_t little_endian) {
  auto bytes = std::bit_cast<std::array<uint8_t, 8>>(little_endian);
  std::ranges::reverse(bytes);
  return std::bit_cast<double>(bytes);
}

constexpr size_t kMaxObjects = size_t{1} << 20;
constexpr size_t kLongestGlobal = 256;

// clang-format off
enum Opcode : uint8_t {
  kMark = '(', kEmptyTuple = ')', kStop = '.', kPop = '0', kBinBytes = 'B', kShortBinBytes = 'C', kBinFloat = 'G',
  kBinInt = 'J', kBinInt1 = 'K', kBinInt2 = 'M', kNoneValue = 'N', kBinPersId = 'Q', kReduce = 'R', kBinUnicode = 'X',
  kEmptyList = ']', kAppend = 'a', kBuild = 'b', kGlobalName = 'c', kAppends = 'e', kBinGet = 'h', kLongBinGet = 'j',
  kBinPut = 'q', kLongBinPut = 'r', kSetItem = 's', kTuple = 't', kSetItems = 'u', kEmptyDict = '}', kProto = 0x80,
  kNewObj = 0x81, kTuple1 = 0x85, kTuple2 = 0x86, kTuple3 = 0x87, kNewTrue = 0x88, kNewFalse = 0x89, kLong1 = 0x8A,
  kShortBinUnicode = 0x8C, kEmptySet = 0x8F, kAddItems = 0x90, kFrozenSet = 0x91, kStackGlobal = 0x93, kMemoize = 0x94,
  kFrame = 0x95,
};
// clang-format on

class Machine {
 public:
  Machine(Bytes bytes, std::deque<Pickled>& objects) : input_(bytes, "a pickle is truncated"), objects_(objects) {}

  const Pickled* run() {
    for (uint64_t opcode = input_.number(1); opcode != kStop; opcode = input_.number(1)) {
      step(static_cast<Opcode>(opcode));
      XG_REQUIRE(objects_.size() + stack_.size() + marks_.size() + memo_.size() < kMaxObjects, "a pickle is too large");
    }
    return pop();
  }

 private:
  void step(Opcode opcode) {
    // clang-format off
    switch (opcode) {
      case kProto: input_.take(1); return;
      case kFrame: input_.take(8); return;
      case kMark: return marks_.push_back(stack_.size());
      case kPop: pop(); return;
      case kNoneValue: return push({});
      case kNewTrue: return push_integer(1);
      case kNewFalse: return push_integer(0);
      case kBinInt1: return push_integer(static_cast<int64_t>(input_.number(1)));
      case kBinInt2: return push_integer(static_cast<int64_t>(input_.number(2)));
      case kBinInt: return push_integer(signed_number(4));
      case kLong1: return push_integer(signed_number(static_cast<int>(input_.number(1))));
      case kBinFloat: return push({.kind = Pickled::Kind::kFloat, .real = big_endian_double(input_.number(8))});
      case kShortBinUnicode: case kShortBinBytes: return push_text(1);
      case kBinUnicode: case kBinBytes: return push_text(4);
      case kEmptyTuple: case kEmptyList: case kEmptySet: return push_sequence(0);
      case kTuple1: case kTuple2: case kTuple3: return push_sequence(opcode - kTuple1 + 1);
      case kTuple: case kFrozenSet: return push_sequence(count_to_mark());
      case kEmptyDict: return push({.kind = Pickled::Kind::kDict});
      case kAppend: return extend(1);
      case kSetItem: return extend(2);
      case kAppends: case kSetItems: case kAddItems: return extend(count_to_mark());
      case kBinPut: return remember(input_.number(1));
      case kLongBinPut: return remember(input_.number(4));
      case kMemoize: return remember(memo_.size());
      case kBinGet: return recall(input_.number(1));
      case kLongBinGet: return recall(input_.number(4));
      case kGlobalName: { const std::string_view module = line(); return push_global(module, line()); }
      case kStackGlobal: { const Pickled* name = pop(); return push_global(pop()->text, name->text); }
      case kReduce: case kNewObj: return record_call();
      case kBinPersId: return push({.kind = Pickled::Kind::kPersistent, .arguments = pop()});
      case kBuild: { const Pickled* state = pop(); top()->state = state; return; }
      case kStop: return;
    }
    // clang-format on
    fail(Code::kInvalidModel, "a pickle holds the unsupported opcode ", int{opcode});
  }

  void push(Pickled object) { stack_.push_back(&objects_.emplace_back(std::move(object))); }
  void push_integer(int64_t value) { push({.kind = Pickled::Kind::kInteger, .integer = value}); }
  void push_sequence(size_t count) { push({.kind = Pickled::Kind::kSequence, .items = pop_many(count)}); }
  void push_text(int length_width) {
    push({.kind = Pickled::Kind::kText,
          .text = std::string(formats::as_text(input_.take(input_.number(length_width))))});
  }
  void push_global(std::string_view module, std::string_view name) {
    XG_REQUIRE(module.size() + name.size() < kLongestGlobal, "a pickle names a class with an overlong name");
    push({.kind = Pickled::Kind::kGlobal, .text = cat(module, '.', name)});
  }

  void record_call() {
    const Pickled* arguments = pop();
    const Pickled* callee = pop();
    push({.kind = Pickled::Kind::kCall,
          .text = callee->kind == Pickled::Kind::kGlobal ? callee->text : "",
          .arguments = arguments});
  }

  void extend(size_t count) {
    const std::vector<const Pickled*> added = pop_many(count);
    top()->items.insert(top()->items.end(), added.begin(), added.end());
  }

  void remember(uint64_t slot) { memo_[slot] = top(); }
  void recall(uint64_t slot) {
    const auto found = memo_.find(slot);
    XG_REQUIRE(found != memo_.end(), "a pickle refers to an object that it never stored");
    stack_.push_back(found->second);
  }

  Pickled* top() const {
    XG_REQUIRE(!stack_.empty(), "a pickle is damaged: its stack is empty");
    return stack_.back();
  }
  const Pickled* pop() { return pop_many(1).front(); }
  std::vector<const Pickled*> pop_many(size_t count) {
    XG_REQUIRE(count <= stack_.size(), "a pickle is damaged: its stack is empty");
    std::vector<const Pickled*> items(stack_.end() - static_cast<ptrdiff_t>(count), stack_.end());
    stack_.resize(stack_.size() - count);
    return items;
  }
  size_t count_to_mark() {
    XG_REQUIRE(!marks_.empty() && marks_.back() <= stack_.size(), "a pickle is damaged: a mark is missing");
    const size_t count = stack_.size() - marks_.back();
    marks_.pop_back();
    return count;
  }

  int64_t signed_number(int width) {
    XG_REQUIRE(width <= 8, "a pickle holds an integer of more than 64 bits");
    if (width == 0) return 0;
    const int unused = 64 - 8 * width;
    return static_cast<int64_t>(input_.number(width) << unused) >> unused;
  }
  std::string_view line() {
    const std::string_view text = formats::as_text(input_.take(formats::as_text(input_.rest()).find('\n')));
    input_.take(1);
    return text;
  }

  formats::ByteCursor input_;
  std::deque<Pickled>& objects_;
  std::vector<Pickled*> stack_;
  std::vector<size_t> marks_;
  std::unordered_map<uint64_t, Pickled*> memo_;
};

}  // namespace

Pickle::Pickle(Bytes bytes) { root_ = Machine(bytes, objects_).run(); }

const Pickled& Pickled::argument(size_t index) const {
  XG_REQUIRE(arguments != nullptr && index < arguments->items.size(), "a pickled object lacks an argument");
  return *arguments->items[index];
}

int64_t Pickled::as_integer() const {
  XG_REQUIRE(kind == Pickled::Kind::kInteger, "a pickle holds something else where an integer is expected");
  return integer;
}

std::vector<int64_t> Pickled::as_integers() const {
  XG_REQUIRE(kind == Pickled::Kind::kSequence, "a pickle holds something else where a tuple is expected");
  std::vector<int64_t> values;
  for (const Pickled* item : items) values.push_back(item->as_integer());
  return values;
}

const Pickled* Pickled::find(std::string_view key) const {
  for (size_t i = 0; i + 1 < items.size(); i += 2) {
    if (items[i]->kind == Pickled::Kind::kText && items[i]->text == key) return items[i + 1];
  }
  return nullptr;
}

}  // namespace xg::importers::pt2
