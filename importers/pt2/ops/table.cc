#include "importers/pt2/ops/table.h"

#include <algorithm>
#include <array>
#include <unordered_map>

namespace xg::importers::pt2 {
namespace {

std::vector<Family> families() {
  return {elementwise_family(), activation_family(), creation_family(),    view_family(),         movement_family(),
          indexing_family(),    scatter_family(),    reduction_family(),   ordering_family(),     product_family(),
          convolution_family(), pool_family(),       resize_family(),      grid_family(),         norm_family(),
          attention_family(),   recurrent_family(),  loss_family(),        quantization_family(), complex_family(),
          fourier_family(),     selection_family(),  elimination_family(), special_family(),      random_family(),
          detection_family(),   scalar_family(),     refused_family()};
}

std::vector<std::string> names_of(const Row& row) {
  std::vector<std::string> names;
  for (size_t start = 0; start < row.names.size(); start += names.back().size() + 1) {
    names.emplace_back(row.names.substr(start, row.names.find(' ', start) - start));
  }
  return names;
}

// "aten.add.Tensor" is {"aten", "add", "Tensor"}, and "_operator.add" has no overload.
struct Target {
  explicit Target(std::string_view text) {
    for (std::string_view* part : {&space, &name, &overload}) {
      *part = text.substr(0, text.find('.'));
      text.remove_prefix(std::min(part->size() + 1, text.size()));
    }
  }

  bool is_custom() const { return space != "aten" && space != "prims"; }

  std::string_view space;
  std::string_view name;
  std::string_view overload;
};

struct Entry {
  const Row* row = nullptr;
  HalfRounding rounding = HalfRounding::kNone;
};

Entry find_entry(const Target& target, std::string_view name, bool is_complex) {
  static const auto kTables = [] {
    std::array<std::unordered_map<std::string, Entry>, 2> tables;
    for (const Family& family : families()) {
      for (const Row& row : family.rows) {
        for (const std::string& key : names_of(row)) {
          for (const Family::Serves kind : {Family::Serves::kReal, Family::Serves::kComplex}) {
            if (family.serves != kind && family.serves != Family::Serves::kBoth) continue;
            if (!tables.at(static_cast<size_t>(kind)).emplace(key, Entry{&row, family.rounding}).second)
              fail(Code::kInternal, "the operator ", key, " has two rows");
          }
        }
      }
    }
    return tables;
  }();
  const auto& rows = kTables.at(is_complex ? 1 : 0);
  const std::string key = target.space == "aten" ? std::string(name) : cat(target.space, "::", name);
  auto found = rows.find(cat(key, '.', target.overload));
  if (found == rows.end()) found = rows.find(key);
  return found == rows.end() ? Entry() : found->second;
}

// The operator that "add_" or "__iand__" applies in place, or nothing.
std::string functional_name(std::string_view name) {
  if (name.starts_with("__")) return name.starts_with("__i") ? cat("__", name.substr(3)) : "";
  return name.ends_with('_') ? std::string(name.substr(0, name.size() - 1)) : "";
}

enum class Form : uint8_t { kPlain, kInPlace, kCopy };

// Runs each kind of converter, and checks what it returns.
struct Runner {
  Data operator()(Value (*converter)(Call&)) const {
    const Value value = converter(call);
    if (form != Form::kInPlace) return tensors({value});
    call.self().alias().write(call.rounded(value, call.self().logical_dtype()));
    return {call.checked_result(0, call.self().alias())};
  }
  Data operator()(Values (*converter)(Call&)) const {
    if (form == Form::kInPlace) refuse("the in-place form of this operator is not supported");
    return tensors(converter(call));
  }
  // An in-place view changes only how the tensor is seen, and later nodes name its result.
  Data operator()(Alias (*converter)(Call&)) const { return views({converter(call)}); }
  Data operator()(Aliases (*converter)(Call&)) const { return views(converter(call)); }
  Data operator()(Datum (*converter)(Call&)) const { return {converter(call)}; }
  Data operator()(Data (*converter)(Call&)) const { return converter(call); }
  Data operator()(Complex (*converter)(Call&)) const {
    const Datum result = call.checked_result(0, converter(call));
    if (form != Form::kInPlace) return {result};
    for (const size_t part : {0, 1}) call.self().items().at(part).alias().write(result.items[part].alias.read());
    return {call.self().datum()};
  }
  Data operator()(void (*converter)(Call&)) const {
    converter(call);
    return {};
  }
  Data operator()(const char* refusal) const { refuse(refusal); }

  Data tensors(const Values& values) const {
    Data results(std::min(values.size(), call.result_count()));
    for (size_t i = 0; i < results.size(); ++i) {
      if (values[i] != nullptr && (i == 0 || call.is_used(i))) results[i] = call.checked_result(i, values[i]);
    }
    return results;
  }
  Data views(const Aliases& aliases) const {
    Data results;
    for (const Alias& alias : aliases) {
      const size_t i = results.size();
      results.push_back(form == Form::kCopy ? call.checked_result(i, alias.read()) : call.checked_result(i, alias));
    }
    return results;
  }

  Call& call;
  Form form;
};

[[noreturn]] void refuse_unknown(const Call& call, const Target& target, bool is_complex) {
  if (target.is_custom()) {
    refuse(
        "this is a custom operator; write it with PyTorch's own operators, or have your application provide it and "
        "pass --custom-operators");
  }
  if (is_complex)
    refuse("this operator is not supported on complex tensors; compute on their real and imaginary parts");
  if (call.is_decomposed()) {
    refuse(
        "this operator is not supported; run_decompositions() may have brought it in, so save the program without "
        "calling that, or write it with other operators");
  }
  refuse(
      "this operator is not supported; write it with other operators, or if it is made of simpler ones, call "
      "run_decompositions() before saving");
}

Data run_row(Call& call, bool is_complex) {
  constexpr std::string_view kCopySuffix = "_copy";
  const Target target(call.target());
  Form form = Form::kPlain;
  Entry entry = find_entry(target, target.name, is_complex);
  if (entry.row == nullptr && target.name.ends_with(kCopySuffix)) {
    form = Form::kCopy;
    entry = find_entry(target, target.name.substr(0, target.name.size() - kCopySuffix.size()), is_complex);
  } else if (entry.row == nullptr) {
    form = Form::kInPlace;
    entry = find_entry(target, functional_name(target.name), is_complex);
  }
  if (entry.row == nullptr && target.is_custom() && call.takes_custom_operators())
    return custom_operator(
        call, cat(target.space, "::", target.name, target.overload == "default" ? "" : cat('.', target.overload)));
  if (entry.row == nullptr) refuse_unknown(call, target, is_complex);
  call.set_rounding(entry.rounding);
  std::vector<Datum> results = std::visit(Runner{call, form}, entry.row->converter);
  call.require_all_read();
  return results;
}

}  // namespace

Data convert(Call& call) { return run_row(call, call.involves_complex()); }
Data convert_real(Call& call) { return run_row(call, false); }

const Row* row_for(std::string_view text) {
  const Target target(text);
  const Row* row = find_entry(target, target.name, false).row;
  return row != nullptr ? row : find_entry(target, target.name, true).row;
}

bool may_have_effects(const ExportedNode& node) {
  const Target target(node.origin.target);
  const auto is_out = [](const NamedArgument& input) { return input.name == "out"; };
  if (target.space == "_operator") return false;
  return target.space != "aten" || !functional_name(target.name).empty() || std::ranges::any_of(node.inputs, is_out) ||
         std::ranges::none_of(node.outputs, &Argument::is_named);
}

std::string operator_reference() {
  std::string text = R"(# Operators

The PyTorch operators that `xnngraph lower` reads from a `.pt2`, before or after `run_decompositions()`. This page is
generated from the tables in `importers/pt2/ops/`; [adding-an-operator.md](adding-an-operator.md) says how to add one.

- A name is in the `aten` namespace unless it shows another, and stands for all its overloads unless it shows one.
- In-place forms (`add_`) and copying views (`permute_copy`) are supported with the operator that they derive from.
- An argument that cannot be honoured, such as `out=`, is refused by name. So is training mode.
- `torch.no_grad` and `torch.autocast` regions are inlined. `cond`, `while_loop`, `scan`, `map`, `associative_scan` and
  `vmap` run as [branches and loops](dynamic.md), and sizes may depend on data.
- Among equal elements, `sort`, `topk`, `kthvalue` and `median` pick by position. PyTorch leaves that open.
- A dynamic size may be 0 if its `Dim` allows that, or if it is the length of an input that is only appended to.
- float16 and bfloat16 are computed in float32. They are rounded to their own type before they are compared, sorted or
  cast to integers, and so is a number that they are compared with. float16 is also rounded around arithmetic and
  reductions, so that it overflows where PyTorch's does. float8 and sparse tensors are refused.
- float64 is computed in float64, on kernels.
- An integer division or remainder by zero fails the call.
- An input that the model writes to is returned as a further output with the input's name, unless the model returns it.
- A complex tensor is computed as its two parts. It may be a weight or an intermediate, but not an input or output.
)";
  for (const Family& family : families()) {
    text += cat("\n## ", family.title, "\n\n");
    std::vector<std::string> supported;
    for (const Row& row : family.rows) {
      std::vector<std::string> names = names_of(row);
      if (const auto* refusal = std::get_if<const char*>(&row.converter)) {
        text += cat("- `", join(names, "`, `"), "`: ", *refusal, ".\n");
      } else {
        supported.insert(supported.end(), names.begin(), names.end());
      }
    }
    std::ranges::sort(supported);
    if (!supported.empty()) text += cat('`', join(supported, "`, `"), "`\n");
  }
  return text;
}

}  // namespace xg::importers::pt2
