#include <algorithm>
#include <cmath>
#include <filesystem>
#include <map>
#include <memory>

#include "base/error.h"
#include "base/os/overwrite.h"
#include "base/os/paths.h"
#include "base/table.h"
#include "formats/npz.h"
#include "lowering/calibration/call.h"
#include "tools/cli/command.h"
#include "tools/model_file.h"

namespace xg::cli {
namespace {

namespace fs = std::filesystem;
using formats::Array;

// For each of an output's first rows, its highest scores with their indices.
std::string top_scores(const Array& output, size_t count) {
  constexpr size_t kMostRows = 20;
  if (!is_float(output.dtype) || output.shape.empty() || output.elements() == 0) return "";
  const auto width = static_cast<size_t>(output.shape.back());
  count = std::min(count, width);
  std::vector<TableRow> rows;
  for (size_t row = 0; row < std::min(output.elements() / width, kMostRows); ++row) {
    std::vector<std::pair<double, size_t>> ranked;
    for (size_t i = 0; i < width; ++i) {
      const double score = formats::float_at(output, row * width + i);
      if (!std::isnan(score)) ranked.emplace_back(-score, i);
    }
    std::ranges::sort(ranked);
    ranked.resize(std::min(count, ranked.size()));
    TableRow& cells = rows.emplace_back(TableRow{cat("  row ", row, ':')});
    for (const auto& [negated, index] : ranked) cells.push_back(cat(index, " (", format_fixed(-negated, 3), ')'));
  }
  return format_table(std::string(count + 1, 'l'), std::move(rows));
}

size_t choose_method(const runtime::Model& model, const std::string& name) {
  if (!name.empty()) return or_throw(model.find_method(name));
  if (model.methods().size() == 1) return 0;
  std::vector<std::string> names;
  for (const runtime::Method& method : model.methods()) names.emplace_back(method.name());
  fail(Code::kInvalidArgument, "the model has several methods (", join(names, ", "), "); give each call as NAME=CALL");
}

struct Run {
  std::string model_path;
  std::vector<std::string> words;  // [NAME=]CALL
  std::string folder;
  int64_t threads = 0;
  int64_t top = 0;
  int64_t seed = 0;
  runtime::NamedOptions model_options;

  void run() const {
    std::vector<std::string> names;
    std::vector<std::string> calls;
    for (const std::string& word : words) {
      lowering::MethodFile named = split_name(word);
      names.push_back(std::move(named.name));
      calls.push_back(std::move(named.path));
    }
    const std::vector<std::string> destinations = plan_destinations(calls);
    const tools::ModelFile file(model_path);
    const runtime::Model::Handle model = file.open(model_options.plain());
    names.resize(destinations.size());
    std::vector<size_t> methods;
    for (const std::string& name : names) methods.push_back(choose_method(*model, name));
    const auto bind = [&](size_t index) {
      const auto inputs = model->methods()[methods[index]].inputs();
      if (calls.empty())
        return lowering::bind_call(inputs, inputs.empty() ? lowering::Inputs() : file.sample_inputs(), note);
      std::vector<Array> arrays = formats::read_arrays(calls[index]);
      return within(calls[index], [&] { return lowering::bind_call(inputs, std::move(arrays), note); });
    };

    // Nothing is written until every call has succeeded.
    const auto session =
        or_throw(runtime::Session::create(model, {static_cast<size_t>(threads), static_cast<uint64_t>(seed)}));
    std::vector<std::vector<Array>> results;
    for (size_t index = 0; index < destinations.size(); ++index) {
      const lowering::Inputs inputs = bind(index);
      const std::string label = calls.empty() ? "the sample inputs" : calls[index];
      or_throw(session->select(methods[index]));
      results.push_back(within(label, [&] { return lowering::run_call(*session, inputs); }));
    }
    std::string text;
    for (size_t index = 0; index < destinations.size(); ++index) text += write(destinations[index], results[index]);
    print(text);
  }

  std::vector<std::string> plan_destinations(const std::vector<std::string>& calls) const {
    std::vector<std::string> destinations;
    std::map<std::string, std::string> call_by_stem;
    for (const std::string& call : calls.empty() ? std::vector<std::string>{"sample"} : calls) {
      const std::string stem = text_of(path_of(call).stem());
      const std::string& destination = destinations.emplace_back(text_of(path_of(folder) / path_of(stem + ".npz")));
      if (const auto [earlier, is_new] = call_by_stem.emplace(stem, call); !is_new) {
        fail(Code::kInvalidArgument, earlier->second, " and ", call, " would both be written to ", destination);
      }
    }
    or_throw(refuse_overwriting(destinations, calls));
    or_throw(refuse_overwriting(destinations, {model_path}));
    return destinations;
  }

  // Returns what to tell the user.
  std::string write(const std::string& destination, const std::vector<Array>& outputs) const {
    std::error_code error;
    fs::create_directories(path_of(folder), error);
    if (error) fail(Code::kIo, "cannot create the folder ", folder, ": ", error.message());
    formats::write_npz(destination, outputs);

    std::string text = cat(one_line(destination), '\n');
    for (const Array& output : outputs) {
      if (output.dtype == DType::kBF16) note(cat("output '", output.name, "' is bfloat16, written as float32"));
      text += cat("  ", one_line(output.name), ": ", name_of(output.dtype), std::span(output.shape), '\n');
      if (top > 0) text += top_scores(output, top);
    }
    return text;
  }
};

}  // namespace

void add_run(CLI::App& program) {
  Arguments arguments(
      program, "run", "Run a model on inputs from NumPy files",
      "Each CALL is one call on the same session, so state carries over. A .npz holds the inputs by\n"
      "name, or by position as arr_0, arr_1...; a .npy holds a sole input. With no CALL, a .pt2 runs on\n"
      "its sample inputs.\n\n"
      "Example:\n"
      "  xnngraph run model.xnng photo.npz -o out --top 5");
  const auto command = std::make_shared<Run>();
  arguments.positional("MODEL", command->model_path, kModelHelp);
  arguments.positionals("CALL", command->words, "The inputs of one call; NAME=CALL calls the method NAME");
  arguments.text("-o,--output", "DIR", command->folder, "Outputs go to DIR/<stem of CALL>.npz, or DIR/sample.npz",
                 /*required=*/true);
  arguments.threads(command->threads);
  arguments.integer("--top", command->top, 1, 100, "Also print the N highest scores of each row of the outputs");
  arguments.integer("--seed", command->seed, 0, INT64_MAX, "Of the model's random operators (default: 0)");
  declare_model_options(arguments, command->model_options);
  arguments.on_run([command] { command->run(); });
}

}  // namespace xg::cli
