// The subcommands generate and chat.

#include <atomic>
#include <cmath>
#include <csignal>
#include <filesystem>
#include <iostream>
#include <memory>
#include <nlohmann/json.hpp>
#include <xnngraph/text.hpp>

#include "base/os/atomic_file.h"
#include "base/os/overwrite.h"
#include "base/os/paths.h"
#include "tasks/text/settings.h"
#include "tools/cli/task_command.h"

namespace xg::cli {
namespace {

std::string read_text(const std::string& path) { return std::string(formats::as_text(formats::map_file(path).bytes)); }

// What both subcommands take.
struct Generation : TaskCommand {
  std::vector<double> settings = std::vector<double>(std::size(text::kSettings), NAN);
  std::vector<std::string> stop;
  std::string schema_path;
  bool no_speculation = false;

  void declare(Arguments& arguments) {
    auto value = settings.begin();
    for (const text::SettingRow& row : text::kSettings) {
      arguments.number(lowering::flag_for(row.name), *value++, row.lowest, row.highest, row.is_whole, row.help);
    }
    arguments.texts("--stop", "TEXT", stop, /*greedy=*/false, "End the answer before this text; may be repeated");
    arguments.text("--json-schema", "FILE", schema_path, "Answer with JSON that follows this schema");
    arguments.flag("--no-speculation", no_speculation, "Do not guess that the answer repeats earlier text");
    declare_session(arguments);
  }

  std::string read_schema() const {
    std::string schema = schema_path.empty() ? "" : read_text(schema_path);
    if (schema.find('\0') != std::string::npos)
      fail(Code::kInvalidArgument, schema_path, " is not UTF-8; save it as that");
    return schema;
  }

  xnngraph::Answer answer(xnngraph::Generator& generator, xnng_prompt kind, std::string_view prompt,
                          const std::string& schema, const xnngraph::Generator::Stream& stream) const {
    xnng_generate_options options = XNNG_GENERATE_OPTIONS_INIT;
    auto value = settings.begin();
    for (const text::SettingRow& row : text::kSettings) {
      options.*row.member = {!std::isnan(*value), *value};
      ++value;
    }
    std::vector<const char*> stop_texts;
    for (const std::string& text : stop) stop_texts.push_back(text.c_str());
    options.stop = stop_texts.data();
    options.stop_count = stop_texts.size();
    options.json_schema = schema_path.empty() ? nullptr : schema.c_str();
    options.no_speculation = no_speculation;
    return or_throw(generator.generate(kind, prompt, &options, stream));
  }
};

void explain_stop(const xnngraph::Answer& answer, bool has_schema) {
  if (answer.stop == "context_full") std::fputs("note: the answer was cut short, for the context is full\n", stderr);
  if (has_schema && answer.stop != "end")
    std::fputs("note: the answer was stopped, so its JSON may not be whole\n", stderr);
}

struct Generate : Generation {
  std::string prompt;
  std::string messages_path;
  bool is_raw = false;
  bool json = false;

  void run() const {
    if (prompt.empty() == messages_path.empty()) wrong_usage("give either a PROMPT or --messages");
    const std::string text = messages_path.empty() ? prompt : read_text(messages_path);
    const std::string schema = read_schema();
    const xnng_prompt kind = !messages_path.empty() ? XNNG_PROMPT_MESSAGES
                             : is_raw               ? XNNG_PROMPT_RAW
                                                    : XNNG_PROMPT_USER;
    auto generator = open<xnngraph::Generator>();
    const xnngraph::Answer result = answer(generator, kind, text, schema, json ? nullptr : show);
    if (json) {
      print(nlohmann::ordered_json{{"text", result.text},
                                   {"tokens", result.tokens},
                                   {"prompt_tokens", result.prompt_tokens},
                                   {"stop", result.stop},
                                   {"prefill_tok_s", result.prefill_tokens_per_second},
                                   {"decode_tok_s", result.decode_tokens_per_second}}
                .dump(-1, ' ', /*ensure_ascii=*/true));
      return;
    }
    write_out("\n");
    explain_stop(result, !schema_path.empty());
  }
};

// While it lasts, Ctrl-C ends the answer and not the program.
class CancelOnInterrupt {
 public:
  explicit CancelOnInterrupt(xnngraph::Generator& generator) {
    target = generator.get();
    previous_ = std::signal(SIGINT, [](int) { xnng_generator_cancel(target); });
  }
  ~CancelOnInterrupt() { std::signal(SIGINT, previous_); }

 private:
  static inline std::atomic<xnng_generator*> target;
  void (*previous_)(int);
};

struct Chat : Generation {
  std::string system;
  std::string saved_path;

  void run() const {
    const std::string schema = read_schema();
    or_throw(refuse_overwriting({saved_path}, {model_path, schema_path}));
    auto generator = open<xnngraph::Generator>();
    begin(generator);
    for (std::string line; read_message(line);) {
      const Result<xnngraph::Answer> result = catching([&] {
        const CancelOnInterrupt guard(generator);
        return answer(generator, XNNG_PROMPT_TURN, line, schema, show);
      });
      // At a terminal, a message that is too long should not cost the whole conversation.
      if (result.status().code() == Code::kInvalidArgument && input_comes_from_terminal()) {
        std::fprintf(stderr, "error: %s\n", printable(result.status().message()).c_str());
        continue;
      }
      const xnngraph::Answer reply = xg::or_throw(result);
      write_out("\n");
      if (reply.dropped_messages > 0)
        std::fprintf(stderr, "note: the %zu oldest messages were dropped, to make room\n", reply.dropped_messages);
      explain_stop(reply, !schema_path.empty());
      if (!saved_path.empty()) save(generator);
    }
  }

  void begin(xnngraph::Generator& generator) const {
    if (std::error_code ignored; !saved_path.empty() && std::filesystem::exists(path_of(saved_path), ignored)) {
      if (!system.empty()) note(cat("--system is not used, for the conversation in ", saved_path, " is resumed"));
      within(saved_path, [&] { return or_throw(generator.restore(read_text(saved_path))), true; });
    } else if (!system.empty()) {
      const nlohmann::ordered_json message = {{"role", "system"}, {"content", system}};
      or_throw(generator.set_conversation(
          cat('[', message.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace), ']')));
    }
  }

  static bool read_message(std::string& line) {
    do {
      if (input_comes_from_terminal()) std::fputs("> ", stderr);
      if (!std::getline(std::cin, line)) return false;
      if (line.ends_with('\r')) line.pop_back();
      if (line.starts_with("\xEF\xBB\xBF")) line.erase(0, 3);
    } while (line.empty());
    return true;
  }

  void save(xnngraph::Generator& generator) const {
    const std::string bytes = or_throw(generator.save());
    AtomicFile file = xg::or_throw(AtomicFile::create(saved_path));
    xg::or_throw(file.append(std::as_bytes(std::span(bytes))));
    xg::or_throw(file.commit());
  }
};

}  // namespace

void add_generate(CLI::App& program) {
  Arguments arguments(program, "generate", "Stream a language model's answer",
                      "Sampling follows the model's generation config, except where an option is given.\n\n"
                      "Example:\n"
                      "  xnngraph generate smol.xnng \"Why is the sky blue?\" --temperature 0.7");
  const auto command = std::make_shared<Generate>();
  command->declare_model(arguments);
  arguments.positional("PROMPT", command->prompt, "A user's message; or plain text, if the model has no chat template",
                       /*required=*/false);
  arguments.text("--messages", "FILE", command->messages_path, "A conversation in JSON, in place of PROMPT");
  arguments.flag("--raw", command->is_raw,
                 "Continue PROMPT with no template, and read the control tokens that it spells");
  arguments.excludes("--raw", "--messages");
  command->declare(arguments);
  arguments.flag("--json", command->json, "Print one JSON object, with the tokens and rates");
  arguments.on_run([command] { command->run(); });
}

void add_chat(CLI::App& program) {
  Arguments arguments(program, "chat", "Converse with a language model",
                      "Each line is a message. Ctrl-C ends an answer, and Ctrl-D the conversation.\n\n"
                      "Example:\n"
                      "  xnngraph chat smol.xnng --save yesterday.chat");
  const auto command = std::make_shared<Chat>();
  command->declare_model(arguments);
  arguments.text("--system", "TEXT", command->system, "The system message");
  arguments.text("--save", "FILE", command->saved_path, "Keep the conversation here, and resume it if the file exists");
  command->declare(arguments);
  arguments.on_run([command] { command->run(); });
}

}  // namespace xg::cli
