#include "importers/pt2/archive/call_structure.h"

#include <algorithm>

#include "base/error.h"

namespace xg::importers::pt2 {
namespace {

struct Leaf {
  LeafPath path;
  bool is_named = false;  // Some step of the path is a key or a field, rather than a position.
};

const Json* signature_of(const Json& module) {
  const Json::Array& calls = module["module_call_graph"].items();
  return calls.empty() ? nullptr : calls.front().find("signature");
}

std::vector<std::string> key_texts(const Json& list) {
  std::vector<std::string> keys;
  for (const Json& key : list.items()) {
    if (!key.is<std::string>() && !key.is<int64_t>()) return {};
    keys.push_back(key.is<int64_t>() ? cat(key.integer()) : key.text());
  }
  return keys;
}

// The names of a container's children. Any class may register its own kind of context, so none may be found.
std::vector<std::string> child_names(const Json& module, const Json& spec) {
  const Json* context = spec.find("context");
  if (context == nullptr || !context->is<std::string>()) return {};
  if (const Json* tuples = module.find("treespec_namedtuple_fields")) {
    if (const Json* tuple = tuples->find(context->text())) return key_texts((*tuple)["field_names"]);
  }
  const Result<Json> keys = catching([&] { return Json::parse(context->text(), "a context"); });
  if (!keys.ok() || !keys->is<Json::Array>() || keys->items().empty()) return {};
  // A dataclass lists the fields that it holds, and then those that are None.
  return key_texts(keys->items().front().is<Json::Array>() ? keys->items().front() : *keys);
}

void collect_leaves(const Json& module, const Json& spec, const Leaf& prefix, std::vector<Leaf>& leaves) {
  if (spec.find("type") == nullptr) return leaves.push_back(prefix);
  const Json::Array& children = spec["children_spec"].items();
  const std::vector<std::string> names = child_names(module, spec);
  const bool has_names = names.size() == children.size();
  for (size_t i = 0; i < children.size(); ++i) {
    Leaf child{prefix.path, prefix.is_named || has_names};
    child.path.push_back(has_names ? names[i].substr(0, 200) : cat(i));
    collect_leaves(module, children[i], child, leaves);
  }
}

std::vector<Leaf> leaves_of(const Json& module, const char* field) {
  std::vector<Leaf> leaves;
  const Json* signature = signature_of(module);
  if (signature == nullptr) return leaves;
  const Json spec = Json::parse((*signature)[field].text(), field);
  XG_REQUIRE(spec.items().size() == 2, "the export's ", field, " is damaged");
  collect_leaves(module, spec.items()[1], {}, leaves);
  return leaves;
}

}  // namespace

std::vector<LeafPath> argument_paths(const Json& module) {
  std::vector<LeafPath> paths;
  // The root is the pair (args, kwargs).
  for (Leaf& leaf : leaves_of(module, "in_spec")) {
    XG_REQUIRE(leaf.path.size() >= 2, "the export's in_spec is damaged");
    const Json* names = signature_of(module)->find("forward_arg_names");
    if (leaf.path[0] == "0" && names != nullptr) {
      const size_t position = std::strtoull(leaf.path[1].c_str(), nullptr, 10);
      if (position < names->items().size()) leaf.path[1] = names->items()[position].text();
    }
    paths.emplace_back(leaf.path.begin() + 1, leaf.path.end());
  }
  return paths;
}

std::vector<LeafPath> result_paths(const Json& module) {
  std::vector<LeafPath> paths;
  for (Leaf& leaf : leaves_of(module, "out_spec")) paths.push_back(leaf.is_named ? std::move(leaf.path) : LeafPath());
  return paths;
}

}  // namespace xg::importers::pt2
