#include <memory>
#include <nlohmann/json.hpp>
#include <xnngraph/image.hpp>

#include "base/table.h"
#include "tools/cli/task_command.h"

namespace xg::cli {
namespace {

struct Classify : TaskCommand {
  std::string image_path;
  int64_t top = 5;
  bool json = false;

  void run() const {
    const formats::SharedBytes file = formats::map_file(image_path);
    auto classifier = open<xnngraph::Classifier>();
    const std::vector<xnngraph::Label> labels =
        within(image_path, [&] { return or_throw(classifier.classify(formats::as_text(file.bytes), top)); });
    auto rows = nlohmann::ordered_json::array();
    for (const xnngraph::Label& label : labels) {
      rows.push_back({{"label", label.name}, {"score", label.score}});
      if (!json) show(cat(format_fixed(label.score, 4), "  ", label.name, '\n'));
    }
    if (json) print(rows.dump(-1, ' ', /*ensure_ascii=*/true));
  }
};

}  // namespace

void add_classify(CLI::App& program) {
  Arguments arguments(program, "classify", "Label an image",
                      "Example:\n"
                      "  xnngraph classify resnet.xnng cat.jpg --top 3");
  const auto command = std::make_shared<Classify>();
  command->declare_model(arguments);
  arguments.positional("IMAGE", command->image_path, "A JPEG or PNG file");
  arguments.integer("--top", command->top, 1, INT32_MAX, "How many labels to give, best first (default: 5)");
  command->declare_session(arguments);
  arguments.flag("--json", command->json, "Print a JSON list of labels and scores");
  arguments.on_run([command] { command->run(); });
}

}  // namespace xg::cli
