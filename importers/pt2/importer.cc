#include "importers/pt2/importer.h"

#include <algorithm>
#include <deque>
#include <set>

#include "importers/pt2/archive/archive.h"
#include "importers/pt2/decomposed_quantization.h"
#include "importers/pt2/translator.h"
#include "importers/pt2/weights.h"

namespace xg::importers {
namespace pt2 {
namespace {

using Kind = Datum::Kind;

// One pass over a program, from its inputs to its outputs.
class Import {
 public:
  Import(Archive& archive, const Program& program, Symbols& symbols, StateNames state, bool takes_custom_operators)
      : program_(program),
        context_{graph_, symbols, AliasPool(graph_), program.is_decomposed, takes_custom_operators},
        weights_(archive, context_, std::move(state)) {
    symbols.begin(graph_);
    std::vector<Datum> inputs = make_inputs();
    symbols.add_guards();
    const std::vector<Datum> outputs = translator_.run(program.graph, inputs);
    is_complete_ = std::ranges::none_of(outputs, [](const Datum& output) { return output.kind == Kind::kUnknown; });
    if (!is_complete_) return;
    add_outputs(outputs);
    apply_mutations(inputs, outputs);
  }

  std::set<std::string> written_weights() const { return weights_.written(); }
  const std::vector<graph::Guard>& guards() const { return graph_.guards; }

  graph::Graph finish() {
    weights_.add_state_updates();
    translator_.report_refusals(is_complete_);
    recompose_quantization(graph_);
    return std::move(graph_);
  }

 private:
  std::vector<Datum> make_inputs() {
    std::set<std::string> overwritten;
    for (const Role& role : program_.output_roles) overwritten.insert(role.target);
    std::vector<Datum> inputs(program_.graph.inputs.size());
    for (size_t i = 0; i < inputs.size(); ++i) {
      const Argument& input = program_.graph.inputs[i];
      const Role& role = program_.input_roles[i];
      if (!input.is_named()) continue;
      try {
        if (role.kind != Role::Kind::kWeight) {
          inputs[i] = user_input(input);
        } else if (program_.graph.used.contains(input.text) || overwritten.contains(role.target)) {
          inputs[i] = weights_.load(role, program_.graph.meta(input.text));
        }
      } catch (const Error& error) {
        fail(error.code(), role.target.empty() ? input.text : role.target, ": ", error.what());
      }
    }
    return inputs;
  }

  Datum user_input(const Argument& input) {
    graph_.set_origin({.node = input.text});
    if (input.kind == Argument::Kind::kNumber) {
      if (!program_.graph.integers.contains(input.text)) refuse("a symbolic float cannot be an input; pass a tensor");
      const Value value = builder_.input(input.text, DType::kI64, {});
      context_.symbols.check_integer_input(value, input.text);
      return {.kind = Kind::kInteger, .computed = value, .saved = &program_.graph.integers.at(input.text)};
    }
    const TensorMeta& meta = program_.graph.meta(input.text);
    if (meta.is_complex)
      refuse("an input cannot be complex; pass pairs of floats, and call view_as_complex in the model");
    const Value value = builder_.input(input.text, meta.dtype(), context_.symbols.shape(meta));
    const Alias alias = context_.aliases.new_tensor(builder_.cast(value, compute_dtype(value->dtype)), &meta);
    return {.kind = Kind::kTensor, .alias = alias, .meta = &meta};
  }

  Value output_value(const Datum& output) const {
    if (output.kind == Kind::kTensor) return builder_.cast(output.alias.read(), output.meta->dtype());
    if (output.kind == Kind::kComplex) refuse("an output cannot be complex; return view_as_real of it");
    if (!output.is_number()) refuse("an output is neither a tensor nor a number");
    if (output.computed != nullptr) return output.computed;
    if (output.kind == Kind::kFloat) return builder_.scalar(output.real, DType::kF64);
    return builder_.size_value(output.size, output.kind == Kind::kBool ? DType::kBool : DType::kI64);
  }

  void add_outputs(const std::vector<Datum>& outputs) {
    const auto is_users = [](const Role& role) { return role.kind == Role::Kind::kUser; };
    const auto count = static_cast<size_t>(std::ranges::count_if(program_.output_roles, is_users));
    std::set<std::string> taken;
    for (size_t i = 0, position = 0; i < outputs.size(); ++i) {
      if (!is_users(program_.output_roles[i])) continue;
      std::string name = program_.output_paths.size() == count ? join(program_.output_paths[position], ".") : "";
      if (name.empty()) name = count == 1 ? "output" : cat("output_", position);
      while (!taken.insert(name).second) name += cat('_', position);
      ++position;
      graph_.set_origin({.node = name});
      if (outputs[i].kind != Kind::kNone) builder_.output(name, output_value(outputs[i]));
    }
  }

  // The caller's tensor is only read, so what the model leaves in it comes back after the model's own outputs.
  void return_written_input(std::string name, const Datum& input) {
    graph_.set_origin({.node = name});
    const Value value = output_value(input);
    if (std::ranges::count(graph_.outputs, value, &graph::Port::value) > 0) return;
    while (std::ranges::count(graph_.outputs, name, &graph::Port::name) > 0) name += "_updated";
    builder_.output(name, value);
  }

  // After run_decompositions(), what was an in-place operator is an output that overwrites an input.
  void apply_mutations(const std::vector<Datum>& inputs, const std::vector<Datum>& outputs) {
    std::unordered_map<std::string, Value> new_values;
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (program_.output_roles[i].kind == Role::Kind::kUser) continue;
      XG_REQUIRE(outputs[i].kind == Kind::kTensor, "a buffer is overwritten with something other than a tensor");
      new_values[program_.output_roles[i].target] = outputs[i].alias.read();
    }
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (inputs[i].kind != Kind::kTensor) continue;
      const bool is_weight = program_.input_roles[i].kind == Role::Kind::kWeight;
      const std::string& name = is_weight ? program_.input_roles[i].target : program_.graph.inputs[i].text;
      if (const auto written = new_values.extract(name)) inputs[i].alias.write(written.mapped());
      if (!is_weight && inputs[i].alias.memory_was_written()) return_written_input(name, inputs[i]);
    }
    if (!new_values.empty())
      refuse("the model overwrites ", new_values.begin()->first, ", which is not a plain tensor");
  }

  const Program& program_;
  graph::Graph graph_;
  Builder builder_{graph_};
  Context context_;
  Weights weights_;
  Translator translator_{context_};
  bool is_complete_ = false;
};

// Only following the aliases shows which weights are written. If any are, a second pass reads them as state. So
// it does if the first shows that a size cannot be 0, since that proves much.
class Export {
 public:
  explicit Export(const formats::SharedBytes& file, const std::string& program = "",
                  bool takes_custom_operators = false)
      : archive_(file, program),
        program_(archive_.read_program()),
        symbols_(program_),
        takes_custom_operators_(takes_custom_operators) {
    pass_.emplace(archive_, program_, symbols_, StateNames(), takes_custom_operators_);
  }

  std::set<std::string> written_weights() const { return pass_->written_weights(); }

  graph::Graph finish(const StateNames& state) {
    if (symbols_.exclude_empty(pass_->guards()) || !state.names.empty())
      pass_.emplace(archive_, program_, symbols_, state, takes_custom_operators_);
    return pass_->finish();
  }

 private:
  Archive archive_;
  Program program_;
  Symbols symbols_;
  bool takes_custom_operators_;
  std::optional<Import> pass_;
};

}  // namespace
}  // namespace pt2

graph::Graph import_pt2(const formats::SharedBytes& file) {
  pt2::Export sole(file);
  return sole.finish({sole.written_weights()});
}

std::vector<std::string> program_names(const formats::SharedBytes& file) { return pt2::Archive::program_names(file); }

graph::Module import_module(std::span<const MethodSource> sources, bool takes_custom_operators) {
  std::deque<pt2::Export> exports;
  pt2::StateNames state{.are_shared = sources.size() > 1};
  for (const MethodSource& source : sources) {
    state.names.merge(within(source.path, [&] {
      return exports.emplace_back(source.file, source.program, takes_custom_operators).written_weights();
    }));
  }
  graph::Module module;
  for (const MethodSource& source : sources) {
    module.push_back({source.name, within(source.path, [&] { return exports.front().finish(state); })});
    exports.pop_front();
  }
  return module;
}

std::vector<graph::Tensor> read_sample_inputs(const formats::SharedBytes& file) {
  const pt2::Archive archive(file);
  const std::vector<pt2::SavedObject> leaves = archive.read_sample_leaves();
  const pt2::Program program = archive.read_program();
  std::vector<graph::Tensor> tensors;
  size_t position = 0;
  for (size_t i = 0; i < program.graph.inputs.size(); ++i) {
    if (program.input_roles[i].kind == pt2::Role::Kind::kWeight) continue;
    XG_REQUIRE(position < leaves.size(), "the archive's sample inputs are fewer than the program's inputs");
    if (program.graph.inputs[i].is_named()) tensors.push_back(leaves[position].tensor().dense());
    ++position;
  }
  XG_REQUIRE(position == leaves.size(), "the archive's sample inputs are more than the program's inputs");
  return tensors;
}

}  // namespace xg::importers
