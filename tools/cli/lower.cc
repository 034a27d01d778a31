#include <memory>

#include "base/error.h"
#include "base/os/overwrite.h"
#include "tools/cli/command.h"

namespace xg::cli {
namespace {

struct Lower {
  std::string source;
  std::string destination;
  LoweringArguments lowering;

  void run() const {
    or_throw(refuse_overwriting({destination}, {source}));
    or_throw(refuse_overwriting({destination}, lowering.calibration));
    print(printable(or_throw(lowering::lower(source, destination, lowering.resolve())).text));
  }
};

}  // namespace

void add_lower(CLI::App& program) {
  Arguments arguments(program, "lower", "Turn a .pt2 or .pte file into a model that is ready to run",
                      "Prints what was delegated, fused, quantized or relaxed.\n\n"
                      "Examples:\n"
                      "  xnngraph lower model.pt2 -o model.xnng\n"
                      "  xnngraph lower model.pt2 -o model.xnng --quantize int8 --calibrate photos/*.npz");
  const auto command = std::make_shared<Lower>();
  arguments.positional("IN", command->source, "A file from torch.export.save, or an ExecuTorch .pte");
  arguments.text("-o,--output", "OUT", command->destination,
                 "The file to write; a name ending in .pte gives one for ExecuTorch", /*required=*/true);
  command->lowering.declare(arguments);
  arguments.on_run([command] { command->run(); });
}

}  // namespace xg::cli
