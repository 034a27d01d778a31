#include <memory>

#include "base/error.h"
#include "runtime/model/needed_parts.h"
#include "tools/cli/command.h"
#include "tools/inspect/summary.h"
#include "tools/inspect/summary_json.h"
#include "tools/model_file.h"

namespace xg::cli {
namespace {

struct Inspect {
  std::string model_path;
  std::string method;
  bool json = false;
  bool dot = false;
  bool parts = false;
  int64_t step = -1;

  void run() const {
    const runtime::Model::Handle model = tools::ModelFile(model_path).open();
    const size_t index = method.empty() ? 0 : or_throw(model->find_method(method));
    if (parts) {
      for (const std::string& part : runtime::needed_parts(*model)) print(part + '\n');
    } else if (step >= 0) {
      print(tools::xnn_graph_json(*model, step, index));
    } else if (dot) {
      print(tools::model_dot(*model, index));
    } else {
      const tools::ModelSummary summary = tools::summarize(model, index);
      print(json ? tools::summary_json(summary) : tools::summary_text(summary));
    }
  }
};

}  // namespace

void add_inspect(CLI::App& program) {
  Arguments arguments(program, "inspect", "Show a model's inputs, outputs, state, steps and sizes",
                      "Example:\n"
                      "  xnngraph inspect model.xnng --dot | dot -Tsvg -o model.svg");
  const auto command = std::make_shared<Inspect>();
  arguments.positional("MODEL", command->model_path, kModelHelp);
  arguments.text("--method", "NAME", command->method, "The method to show (default: the first)");
  arguments.flag("--json", command->json, "Print JSON");
  arguments.flag("--dot", command->dot, "Print the graph for Graphviz, coloured by delegate and kernel");
  arguments.integer("--xnngraph", command->step, 0, INT32_MAX, "Print the XNNGraph of delegate step N as JSON");
  arguments.flag("--parts", command->parts, "Print the parts of the runtime that the model needs");
  for (const char* other : {"--json", "--dot", "--xnngraph"}) arguments.excludes("--parts", other);
  arguments.excludes("--dot", "--json");
  arguments.excludes("--dot", "--xnngraph");
  arguments.on_run([command] { command->run(); });
}

}  // namespace xg::cli
