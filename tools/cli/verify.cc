#include "tools/verify/verify.h"

#include <memory>

#include "base/error.h"
#include "lowering/calibration/call_source.h"
#include "tools/cli/command.h"
#include "tools/model_file.h"

namespace xg::cli {
namespace {

struct Verify {
  std::string model_path;
  std::vector<std::string> calls;
  int64_t threads = 0;
  LoweringArguments lowering;

  void run() const {
    const tools::VerifyReport report =
        tools::verify_file(model_path, lowering::call_files(calls, note), lowering.resolve(), threads);
    if (!report.passed) fail(Code::kInternal, "verification failed\n", report.text);
    print(printable(report.text));
  }
};

}  // namespace

void add_verify(CLI::App& program) {
  Arguments arguments(program, "verify", "Check a lowering against the reference interpreter, or a file for damage",
                      "A .pt2 or .onnx is lowered, and run step by step beside the reference interpreter. The first\n"
                      "step that departs is named, or else a pass that changed the results.\n"
                      "For a quantized model, the layers are ranked by the error they add.\n"
                      "For a .xnng, the structure and checksums are checked, and any stored call is replayed.\n\n"
                      "Example:\n"
                      "  xnngraph verify model.pt2 photo.npz --quantize dynamic-int8");
  const auto command = std::make_shared<Verify>();
  arguments.positional("MODEL", command->model_path, "A .pt2, .onnx or .xnng file");
  arguments.positionals("CALL", command->calls, "The inputs of one call (default: a .pt2's samples, or made-up ones)");
  arguments.threads(command->threads);
  command->lowering.declare(arguments);
  arguments.on_run([command] { command->run(); });
}

}  // namespace xg::cli
