#include <charconv>
#include <cstdio>
#include <iostream>
#include <memory>
#include <xnngraph/text.hpp>

#include "tasks/text/common/unicode.h"
#include "tools/cli/task_command.h"

namespace xg::cli {
namespace {

std::string json_array(std::span<const float> values) {
  std::string json = "[";
  for (const float value : values) {
    char digits[32];
    if (json.size() > 1) json += ',';
    json.append(digits, std::to_chars(digits, std::end(digits), value).ptr);
  }
  return json + "]\n";
}

struct Embed : TaskCommand {
  size_t lines_read = 0;

  void run() {
    auto embedder = open<xnngraph::Embedder>();
    std::ios::sync_with_stdio(false);
    for (std::vector<std::string> lines; !(lines = read_lines()).empty();) {
      const xnngraph::Embeddings vectors = or_throw(embedder.embed(lines));
      std::string output;
      for (size_t i = 0; i < vectors.size(); ++i) {
        output += json_array(vectors[i]);
        if (!vectors.truncated[i]) continue;
        std::fprintf(stderr, "note: line %zu was truncated, for it is longer than the model reads\n",
                     lines_read - lines.size() + i + 1);
      }
      write_out(output);
    }
  }

  // Those that have arrived, so that a program may write one line and wait for its vector.
  std::vector<std::string> read_lines() {
    constexpr size_t kMostLines = 4096;
    constexpr size_t kMostBytes = 16 << 20;
    std::vector<std::string> lines;
    size_t bytes = 0;
    for (std::string line; std::getline(std::cin, line);) {
      if (++lines_read == 1 && line.starts_with("\xEF\xBB\xBF")) line.erase(0, 3);
      if (line.ends_with('\r')) line.pop_back();
      if (!text::is_valid_utf8(line) || line.find('\0') != std::string::npos) {
        fail(Code::kInvalidArgument, "line ", lines_read, " is not UTF-8 text; save the input as that");
      }
      if (line.find('\r') != std::string::npos) {
        fail(Code::kInvalidArgument, "line ", lines_read, " holds a carriage return; end each line with LF or CRLF");
      }
      bytes += line.size();
      lines.push_back(std::move(line));
      if (lines.size() == kMostLines || bytes >= kMostBytes || std::cin.rdbuf()->in_avail() <= 0) break;
    }
    return lines;
  }
};

}  // namespace

void add_embed(CLI::App& program) {
  Arguments arguments(program, "embed", "Turn texts into vectors",
                      "Each line of the input is a text, and each of the output a JSON array.\n\n"
                      "Example:\n"
                      "  xnngraph embed minilm.xnng < notes.txt > vectors.jsonl");
  const auto command = std::make_shared<Embed>();
  command->declare_model(arguments);
  command->declare_session(arguments);
  arguments.on_run([command] { command->run(); });
}

}  // namespace xg::cli
