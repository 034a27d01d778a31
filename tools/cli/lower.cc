#include <memory>

#include "base/error.h"
#include "base/os/overwrite.h"
#include "tools/cli/command.h"

namespace xg::cli {
namespace {

struct Lower {
  std::vector<std::string> sources;
  std::string destination;
  LoweringArguments lowering;

  void run() const {
    if (sources.empty()) wrong_usage("IN is required");
    std::vector<lowering::MethodFile> methods;
    for (const std::string& source : sources) {
      const lowering::MethodFile& method = methods.emplace_back(split_name(source));
      if (sources.size() > 1 && method.name.empty())
        wrong_usage(cat("several inputs each need a name, as in NAME=", source));
      or_throw(refuse_overwriting({destination}, {method.path}));
    }
    or_throw(refuse_overwriting({destination}, lowering.calibration));
    print(printable(or_throw(lowering::lower_methods(methods, destination, lowering.resolve())).text));
  }
};

}  // namespace

void add_lower(CLI::App& program) {
  Arguments arguments(program, "lower", "Turn a .pt2, .onnx or .pte file into a model that is ready to run",
                      "Prints what was delegated, fused, quantized or relaxed.\n\n"
                      "Examples:\n"
                      "  xnngraph lower model.pt2 -o model.xnng\n"
                      "  xnngraph lower model.onnx -o model.xnng --size batch=1\n"
                      "  xnngraph lower encode=encoder.pt2 decode=decoder.pt2 -o model.xnng\n"
                      "  xnngraph lower model.pt2 -o model.xnng --quantize int8 --calibrate photos/*.npz");
  const auto command = std::make_shared<Lower>();
  arguments.positionals(
      "IN", command->sources,
      "A file from torch.export.save, an ONNX model or an ExecuTorch .pte; or NAME=FILE for each method");
  arguments.text("-o,--output", "OUT", command->destination,
                 "The file to write; a name ending in .pte gives one for ExecuTorch", /*required=*/true);
  command->lowering.declare(arguments);
  arguments.on_run([command] { command->run(); });
}

}  // namespace xg::cli
