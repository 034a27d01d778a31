// Transcribers and classifiers.

#include <xnngraph/audio.h>
#include <xnngraph/image.h>

#include <exception>

#include "bindings/python/tasks.h"

namespace xg::python {
namespace {

nb::tuple to_tuple(const xnng_segment& segment) {
  return nb::make_tuple(segment.start_seconds, segment.end_seconds, to_text(segment.text));
}

class Transcriber : public Task<xnng_transcriber, xnng_transcriber_create, xnng_transcriber_destroy> {
 public:
  using Task::Task;

  // With no channels, `sound` is a file's contents, and otherwise float32 samples.
  nb::tuple run(const RawBytes& sound, uint32_t rate, uint32_t channels, const std::string& language, bool translate,
                bool timestamps, nb::handle on_segment) {
    Listener listener = {on_segment, get()};
    const xnng_transcribe_options options = {sizeof options, language.c_str(), translate, timestamps, hear, &listener};
    const xnng_transcript* made = nullptr;
    const Result<bool> outcome = catching([&] {
      if (channels == 0)
        return call(xnng_transcriber_run_file, get(), sound.data(), sound.size(), &options, &made), true;
      const auto* samples = reinterpret_cast<const float*>(sound.data());
      call(xnng_transcriber_run_samples, get(), samples, sound.size() / sizeof(float), rate, channels, &options, &made);
      return true;
    });
    if (listener.raised) std::rethrow_exception(listener.raised);
    or_throw(outcome);
    nb::list segments;
    for (size_t i = 0; i < made->segment_count; ++i) segments.append(to_tuple(*made->segments[i]));
    return nb::make_tuple(to_text(made->text), segments, to_text(made->language), made->audio_seconds,
                          made->compute_seconds);
  }

  void cancel() { xnng_transcriber_cancel(get()); }

 private:
  struct Listener {
    nb::handle callback;
    xnng_transcriber* transcriber;
    std::exception_ptr raised;
  };

  static void hear(void* context, const xnng_segment* segment) {
    Listener& listener = *static_cast<Listener*>(context);
    const nb::gil_scoped_acquire gil;
    try {
      if (!listener.raised) listener.callback(to_tuple(*segment));
    } catch (...) {
      listener.raised = std::current_exception();
      xnng_transcriber_cancel(listener.transcriber);
    }
  }
};

class Classifier : public Task<xnng_classifier, xnng_classifier_create, xnng_classifier_destroy> {
 public:
  using Task::Task;

  nb::list run_file(const RawBytes& file, size_t top) {
    return run(xnng_classifier_run_file, top, file.data(), file.size());
  }
  nb::list run_pixels(const RawBytes& pixels, size_t width, size_t height, size_t top) {
    return run(xnng_classifier_run_pixels, top, pixels.data(), pixels.size(), width, height);
  }

 private:
  template <typename Run, typename... Image>
  nb::list run(Run function, size_t top, Image... image) {
    const xnng_label* labels = nullptr;
    size_t count = 0;
    call(function, get(), image..., &labels, &count);
    nb::list best;
    for (size_t i = 0; i < std::min(count, top); ++i) {
      best.append(nb::make_tuple(to_text(labels[i].name), labels[i].score, labels[i].index));
    }
    return best;
  }
};

}  // namespace

void define_media(nb::module_& module) {
  nb::class_<Transcriber>(module, "Transcriber")
      .def(nb::init<nb::handle, size_t>())
      .def("run", &Transcriber::run)
      .def("cancel", &Transcriber::cancel);
  nb::class_<Classifier>(module, "Classifier")
      .def(nb::init<nb::handle, size_t>())
      .def("run_file", &Classifier::run_file)
      .def("run_pixels", &Classifier::run_pixels);
}

}  // namespace xg::python
