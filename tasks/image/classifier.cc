// The C API of image.h. Resizing, cropping, normalizing and scoring are part of the model.

#include <xnngraph/image.h>

#include <algorithm>
#include <cmath>
#include <functional>

#include "tasks/c_api.h"
#include "tasks/core.h"
#include "tasks/image/photo.h"
#include "tasks/task_file.h"

using namespace xg::tasks;

struct xnng_classifier {
  xnng_classifier(const JsonValue& task, const xnng_model* model, const xnng_session_options* options)
      : session(model, options) {
    for (const JsonValue name : task["labels"]) names.emplace_back(name.string());
  }

  void run(const xg::image::Pixels& pixels, const xnng_label** ranked, size_t* count) {
    pixels.copy_as_rgb(session.input<uint8_t>(0, {pixels.height, pixels.width, 3}));
    session.run();
    const std::span<const float> scores = session.output();
    XG_REQUIRE(scores.size() == names.size(), "the model gives ", scores.size(), " scores for ", names.size(),
               " labels");
    labels.clear();
    for (size_t index = 0; index < scores.size(); ++index) {
      XG_REQUIRE(!std::isnan(scores[index]), "the model gives NaN for this image");
      labels.push_back({names[index].c_str(), index, scores[index]});
    }
    std::ranges::stable_sort(labels, std::greater(), &xnng_label::score);
    *ranked = labels.data();
    *count = labels.size();
  }

  Session session;
  std::vector<std::string> names;
  std::vector<xnng_label> labels;
};

xnng_status xnng_classifier_create(const xnng_model* model, const xnng_session_options* options,
                                   xnng_classifier** classifier) {
  const auto work = [&] { *classifier = new xnng_classifier(read_task(model, "classify").root(), model, options); };
  return guarded(__func__, model, work, classifier);
}

void xnng_classifier_destroy(xnng_classifier* classifier) { delete classifier; }

xnng_status xnng_classifier_run_file(xnng_classifier* classifier, const void* data, size_t bytes,
                                     const xnng_label** labels, size_t* count) {
  const auto work = [&] { classifier->run(xg::image::Photo(text_at(data, bytes)).upright(), labels, count); };
  return guarded(__func__, classifier, work, labels, count);
}

xnng_status xnng_classifier_run_pixels(xnng_classifier* classifier, const uint8_t* pixels, size_t bytes, size_t width,
                                       size_t height, const xnng_label** labels, size_t* count) {
  const auto work = [&] {
    classifier->run(xg::image::Pixels::dense(array_at(pixels, bytes), width, height), labels, count);
  };
  return guarded(__func__, classifier, work, labels, count);
}
