#include "tasks/audio/recording.h"

#include <miniaudio.h>

#include <cmath>
#include <memory>
#include <utility>

#include "base/error.h"

namespace xg::audio {
namespace {

void check_format(uint32_t rate, uint32_t channels) {
  constexpr uint32_t kLowestRate = 1000;
  constexpr uint32_t kHighestRate = 768'000;
  if (rate < kLowestRate || rate > kHighestRate || channels < 1 || channels > MA_MAX_CHANNELS) {
    fail(Code::kInvalidArgument, "the sound has ", channels, " channels at ", rate, " Hz; the limits are 1 to ",
         MA_MAX_CHANNELS, " channels, and ", kLowestRate, " to ", kHighestRate, " Hz");
  }
}

// Takes frames from `source`, which gives none at its end.
class Converter {
 public:
  using Source = std::function<std::span<const float>()>;

  Converter(Source source, uint32_t own_rate, uint32_t channels, uint32_t rate)
      : source_(std::move(source)), channels_(channels) {
    check_format(own_rate, channels);
    ma_data_converter_config config =
        ma_data_converter_config_init(ma_format_f32, ma_format_f32, channels, 1, own_rate, rate);
    config.resampling.linear.lpfOrder = MA_MAX_FILTER_ORDER;
    if (ma_data_converter_init(&config, nullptr, &converter_) != MA_SUCCESS) throw std::bad_alloc();
  }
  Converter(const Converter&) = delete;
  ~Converter() { ma_data_converter_uninit(&converter_, nullptr); }

  size_t read(std::span<float> to) {
    ma_uint64 made = 0;
    while (made == 0 && (!waiting_.empty() || !(waiting_ = source_()).empty())) {
      ma_uint64 taken = waiting_.size() / channels_;
      made = to.size();
      if (ma_data_converter_process_pcm_frames(&converter_, waiting_.data(), &taken, to.data(), &made) != MA_SUCCESS) {
        fail(Code::kInternal, "the sound cannot be converted");
      }
      waiting_ = waiting_.subspan(taken * channels_);
    }
    return made;
  }

 private:
  Source source_;
  size_t channels_;
  std::span<const float> waiting_;
  ma_data_converter converter_{};
};

class FileDecoder {
 public:
  explicit FileDecoder(std::string_view file) {
    const ma_decoder_config config = ma_decoder_config_init(ma_format_f32, 0, 0);
    if (ma_decoder_init_memory(file.data(), file.size(), &config, &decoder_) != MA_SUCCESS) {
      fail(Code::kInvalidArgument, "the sound is no WAV, FLAC or MP3 file, or is damaged; save it as one of those");
    }
  }
  FileDecoder(const FileDecoder&) = delete;
  ~FileDecoder() { ma_decoder_uninit(&decoder_); }

  uint32_t rate() const { return decoder_.outputSampleRate; }
  uint32_t channels() const { return decoder_.outputChannels; }

  std::span<const float> next() {
    ma_uint64 frames = 0;
    const ma_result result =
        ma_decoder_read_pcm_frames(&decoder_, frames_.data(), frames_.size() / channels(), &frames);
    if (result != MA_SUCCESS && result != MA_AT_END) {
      fail(Code::kInvalidArgument, "the sound cannot be decoded: ", ma_result_description(result));
    }
    return {frames_.data(), static_cast<size_t>(frames) * channels()};
  }

 private:
  ma_decoder decoder_{};
  std::vector<float> frames_ = std::vector<float>(16384);
};

auto reader_of(Converter::Source source, uint32_t own_rate, uint32_t channels, uint32_t rate) {
  const auto converter = std::make_shared<Converter>(std::move(source), own_rate, channels, rate);
  return [converter](std::span<float> to) { return converter->read(to); };
}

}  // namespace

Recording Recording::of_file(std::string_view file, uint32_t rate) {
  const auto open = [=] {
    const auto decoder = std::make_shared<FileDecoder>(file);
    return reader_of([decoder] { return decoder->next(); }, decoder->rate(), decoder->channels(), rate);
  };
  return {open, rate};
}

Recording Recording::of_samples(std::span<const float> samples, uint32_t own_rate, uint32_t channels, uint32_t rate) {
  check_format(own_rate, channels);
  if (samples.size() % channels != 0) {
    fail(Code::kInvalidArgument, samples.size(), " samples cannot be shared among ", channels, " channels");
  }
  const auto open = [=] {
    return reader_of([rest = samples]() mutable { return std::exchange(rest, {}); }, own_rate, channels, rate);
  };
  return {open, rate};
}

// Reads it all once, so that a fault comes before any text.
Recording::Recording(std::function<Reader()> open, uint32_t rate)
    : open_(std::move(open)), read_(open_()), rate_(rate) {
  constexpr int64_t kStride = 1 << 19;  // A model's usual window fits, and so is not decoded again.
  std::span<const float> part;
  do {
    part = view(length_, kStride);
    length_ += std::ssize(part);
    if (!std::ranges::all_of(part, [](float sample) { return std::isfinite(sample); })) {
      fail(Code::kInvalidArgument, "the sound holds a sample that is NaN or infinite");
    }
  } while (std::ssize(part) == kStride);
}

std::span<const float> Recording::view(int64_t start, int64_t count) {
  constexpr size_t kChunk = 16384;
  if (start < start_) {
    read_ = open_();
    start_ = 0;
    held_.clear();
  }
  for (size_t made = 1; made > 0;) {
    const int64_t passed = std::min<int64_t>(start - start_, std::ssize(held_));
    held_.erase(held_.begin(), held_.begin() + passed);
    start_ += passed;
    const size_t size = held_.size();
    if (start_ + std::ssize(held_) >= start + count) break;
    held_.resize(size + kChunk);
    made = read_(std::span(held_).subspan(size));
    held_.resize(size + made);
  }
  return std::span(held_).first(std::min<int64_t>(count, std::ssize(held_)));
}

}  // namespace xg::audio
