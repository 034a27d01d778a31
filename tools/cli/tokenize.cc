#include <iostream>
#include <memory>
#include <nlohmann/json.hpp>
#include <xnngraph/text.hpp>

#include "base/error.h"
#include "formats/byte_cursor.h"
#include "formats/zip_archive.h"
#include "tools/cli/command.h"
#include "tools/cli/public_api.h"

namespace xg::cli {
namespace {

xnngraph::Tokenizer open_tokenizer(const std::string& path) {
  const formats::SharedBytes file = formats::map_file(path);
  const std::string_view text = formats::as_text(file.bytes);
  return within(path, [&] {
    if (!text.starts_with("\x89XNNG")) return or_throw(xnngraph::Tokenizer::create(text.empty() ? "" : text));
    return or_throw(
        xnngraph::Tokenizer::create(or_throw(or_throw(xnngraph::Model::open(path)).blob("tokenizer.json"))));
  });
}

struct Tokenize {
  std::string path;
  bool decodes = false;

  void run() const {
    const xnngraph::Tokenizer tokenizer = open_tokenizer(path);
    std::ios::sync_with_stdio(false);
    std::string line;
    for (size_t number = 1; std::getline(std::cin, line); ++number) {
      if (line.find_first_not_of(" \t\r") == std::string::npos) continue;
      print(within(cat("line ", number), [&] { return convert(tokenizer, line).dump(); }));
    }
  }

  nlohmann::json convert(const xnngraph::Tokenizer& tokenizer, const std::string& line) const {
    const auto given = nlohmann::json::parse(line, nullptr, /*allow_exceptions=*/false);
    if (!decodes) {
      if (!given.is_string()) fail(Code::kInvalidArgument, R"(expected a JSON string in UTF-8, such as "Hello")");
      return or_throw(tokenizer.encode(given.get_ref<const std::string&>()));
    }
    const auto is_id = [](const nlohmann::json& id) {
      return id.is_number_unsigned() && id.get<uint64_t>() <= INT32_MAX;
    };
    if (!given.is_array() || !std::all_of(given.begin(), given.end(), is_id)) {
      fail(Code::kInvalidArgument, "expected a JSON array of token ids, such as [15496, 11]");
    }
    return or_throw(tokenizer.decode(given.get<std::vector<int32_t>>()));
  }
};

}  // namespace

void add_tokenize(CLI::App& program) {
  Arguments arguments(program, "tokenize", "Turn text into token ids, or back",
                      "Each line of the input is a JSON string, and each of the output a JSON array of ids.\n\n"
                      "Example:\n"
                      "  echo '\"Hello, world\"' | xnngraph tokenize model.xnng");
  const auto command = std::make_shared<Tokenize>();
  arguments.positional("FILE", command->path, "A model from xnngraph-export, or a tokenizer.json");
  arguments.flag("--decode", command->decodes, "The reverse, with special tokens kept");
  arguments.on_run([command] { command->run(); });
}

}  // namespace xg::cli
