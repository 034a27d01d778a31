#include <memory>
#include <nlohmann/json.hpp>
#include <xnngraph/audio.hpp>

#include "base/table.h"
#include "tools/cli/task_command.h"

namespace xg::cli {
namespace {

struct Transcribe : TaskCommand {
  std::string audio_path;
  xnngraph::TranscribeOptions options;
  bool json = false;

  void run() {
    const formats::SharedBytes file = formats::map_file(audio_path);
    auto transcriber = open<xnngraph::Transcriber>();
    if (!json) options.on_segment = [this](const xnngraph::Segment& segment) { show_segment(segment); };
    const xnngraph::Transcript transcript =
        within(audio_path, [&] { return or_throw(transcriber.transcribe(formats::as_text(file.bytes), options)); });
    if (json) print(to_json(transcript).dump(-1, ' ', /*ensure_ascii=*/true));
  }

  void show_segment(const xnngraph::Segment& segment) const {
    const std::string times =
        cat('[', format_fixed(segment.start_seconds, 2), " - ", format_fixed(segment.end_seconds, 2), "] ");
    show(cat(options.timestamps ? times : "", segment.text, '\n'));
  }

  static nlohmann::ordered_json to_json(const xnngraph::Transcript& transcript) {
    auto segments = nlohmann::ordered_json::array();
    for (const xnngraph::Segment& segment : transcript.segments) {
      segments.push_back({{"start", segment.start_seconds}, {"end", segment.end_seconds}, {"text", segment.text}});
    }
    return {{"text", transcript.text},
            {"segments", segments},
            {"language", transcript.language},
            {"audio_s", transcript.audio_seconds},
            {"compute_s", transcript.compute_seconds}};
  }
};

}  // namespace

void add_transcribe(CLI::App& program) {
  Arguments arguments(program, "transcribe", "Turn speech into text",
                      "Each segment is a line, printed as soon as it is heard.\n\n"
                      "Example:\n"
                      "  xnngraph transcribe whisper.xnng meeting.mp3 --timestamps");
  const auto command = std::make_shared<Transcribe>();
  command->declare_model(arguments);
  arguments.positional("AUDIO", command->audio_path, "A WAV, FLAC or MP3 file of any length, rate and channel count");
  arguments.text("--language", "CODE", command->options.language, "Such as de (default: detected)");
  arguments.flag("--translate", command->options.translate, "Write the text in English");
  arguments.flag("--timestamps", command->options.timestamps, "Cut the text into segments, and show their times");
  command->declare_session(arguments);
  arguments.flag("--json", command->json, "Print one JSON object, with the segments and the time taken");
  arguments.on_run([command] { command->run(); });
}

}  // namespace xg::cli
