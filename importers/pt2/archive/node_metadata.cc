#include "importers/pt2/archive/node_metadata.h"

#include <algorithm>

#include "base/text.h"

namespace xg::importers::pt2 {
namespace {

constexpr size_t kNowhere = std::string_view::npos;
constexpr size_t kLongestName = 200;

bool belongs_to_pytorch(std::string path) {
  std::replace(path.begin(), path.end(), '\\', '/');
  if (path.starts_with("<eval_with_key>")) return true;  // Code that torch.fx generated.
  for (const std::string_view package : {"torch/", "torchao/"}) {
    if (path.starts_with(package) || path.find(cat("-packages/", package)) != kNowhere) return true;
  }
  return path.find("/torch/nn/") != kNowhere || path.find("/torch/_") != kNowhere;
}

}  // namespace

std::string source_line(std::string_view stack_trace) {
  constexpr std::string_view kOpening = "File \"";
  constexpr std::string_view kClosing = "\", line ";
  for (size_t start = stack_trace.rfind(kOpening); start != kNowhere; start = stack_trace.rfind(kOpening)) {
    const std::string_view frame = stack_trace.substr(start + kOpening.size());
    stack_trace = stack_trace.substr(0, start);
    const size_t end = frame.find(kClosing);
    if (end == kNowhere || belongs_to_pytorch(std::string(frame.substr(0, end)))) continue;
    const std::string_view path = frame.substr(0, end);
    const std::string_view rest = frame.substr(end + kClosing.size());
    const std::string_view file = path.substr(path.find_last_of("/\\") + 1);
    return cat(file, ':', rest.substr(0, rest.find_first_not_of("0123456789"))).substr(0, kLongestName);
  }
  return "";
}

std::string module_path(std::string_view module_stack) {
  // strict=True also lists the global functions that a module calls.
  for (size_t start = module_stack.rfind(';'); start != kNowhere && module_stack.find(",G[", start) != kNowhere;
       start = module_stack.rfind(';')) {
    module_stack = module_stack.substr(0, start);
  }
  const std::string_view item = module_stack.substr(module_stack.rfind(';') + 1);  // "key,path,class"
  const size_t last = item.rfind(',');
  if (last == kNowhere || last == 0) return "";
  const size_t before = item.rfind(',', last - 1);
  return before == kNowhere ? "" : std::string(item.substr(before + 1, std::min(last - before - 1, kLongestName)));
}

bool condense_metadata(std::string_view key, std::string& text) {
  if (key != "stack_trace" && key != "nn_module_stack") return false;
  text = key == "stack_trace" ? source_line(text) : module_path(text);
  return true;
}

}  // namespace xg::importers::pt2
