// Tokenizers, generators and embedders.

#include <xnngraph/text.h>

#include <memory>

#include "bindings/python/tasks.h"
#include "tasks/text/settings.h"

namespace xg::python {
namespace {

class Tokenizer {
 public:
  explicit Tokenizer(const nb::bytes& json) {
    xnng_tokenizer* made = nullptr;
    call(xnng_tokenizer_create, json.c_str(), json.size(), &made);
    tokenizer_.reset(made);
  }

  std::vector<int32_t> encode(const nb::bytes& text) const {
    const int32_t* ids = nullptr;
    size_t count = 0;
    call(xnng_tokenizer_encode, tokenizer_.get(), text.c_str(), text.size(), &ids, &count);
    return {ids, ids + count};
  }

  nb::str decode(const std::vector<int32_t>& ids, bool skip_special_tokens) const {
    const char* text = nullptr;
    size_t bytes = 0;
    call(xnng_tokenizer_decode, tokenizer_.get(), ids.data(), ids.size(), skip_special_tokens, &text, &bytes);
    return to_text({text, bytes});
  }

 private:
  std::unique_ptr<xnng_tokenizer, void (*)(xnng_tokenizer*)> tokenizer_{nullptr, xnng_tokenizer_destroy};
};

class Generator : public Task<xnng_generator, xnng_generator_create, xnng_generator_destroy> {
 public:
  using Task::Task;

  void start(int kind, const nb::bytes& prompt, const nb::dict& settings, const std::vector<std::string>& stop,
             const std::optional<std::string>& schema, bool no_speculation) {
    xnng_generate_options options = XNNG_GENERATE_OPTIONS_INIT;
    for (const text::SettingRow& row : text::kSettings) {
      const nb::object given = settings.attr("get")(row.name);
      if (!given.is_none()) options.*row.member = {true, nb::cast<double>(nb::float_(given))};
    }
    std::vector<const char*> stop_texts;
    for (const std::string& text : stop) stop_texts.push_back(text.c_str());
    options.stop = stop_texts.data();
    options.stop_count = stop_texts.size();
    options.json_schema = schema ? schema->c_str() : nullptr;
    options.no_speculation = no_speculation;
    call(xnng_generator_start, get(), static_cast<xnng_prompt>(kind), prompt.c_str(), prompt.size(), &options);
  }

  nb::str next() { return to_text(read<char>(xnng_generator_next)); }

  nb::tuple answer() {
    const xnng_answer& answer = *xnng_generator_answer(get());
    return nb::make_tuple(to_text({answer.text, answer.text_bytes}),
                          std::vector<int32_t>(answer.tokens, answer.tokens + answer.token_count), answer.prompt_tokens,
                          answer.reused_tokens, answer.dropped_messages, answer.stop, answer.prefill_tokens_per_second,
                          answer.decode_tokens_per_second);
  }

  void cancel() { xnng_generator_cancel(get()); }
  nb::str conversation() { return to_text(read<char>(xnng_generator_conversation)); }
  void set_conversation(const nb::bytes& json) {
    call(xnng_generator_set_conversation, get(), json.c_str(), json.size());
  }
  void restore(const nb::bytes& saved) { call(xnng_generator_restore, get(), saved.data(), saved.size()); }
  nb::bytes save() {
    const std::string_view bytes = read<void>(xnng_generator_save);
    return nb::bytes(bytes.data(), bytes.size());
  }

 private:
  template <typename T>
  std::string_view read(xnng_status (*function)(xnng_generator*, const T**, size_t*)) {
    const T* data = nullptr;
    size_t bytes = 0;
    call(function, get(), &data, &bytes);
    return data == nullptr ? "" : std::string_view(static_cast<const char*>(data), bytes);
  }
};

class Embedder : public Task<xnng_embedder, xnng_embedder_create, xnng_embedder_destroy> {
 public:
  using Task::Task;

  nb::tuple run(const std::vector<nb::bytes>& texts) {
    std::vector<xnng_text> plain;
    for (const nb::bytes& text : texts) plain.push_back({text.c_str(), text.size()});
    const xnng_embeddings* made = nullptr;
    call(xnng_embedder_run, get(), plain.data(), plain.size(), &made);
    return nb::make_tuple(nb::bytearray(made->values, made->count * made->dimensions * sizeof(float)), made->dimensions,
                          nb::bytes(made->truncated, made->count));
  }
};

}  // namespace

void define_text(nb::module_& module) {
  nb::class_<Tokenizer>(module, "Tokenizer")
      .def(nb::init<const nb::bytes&>())
      .def("encode", &Tokenizer::encode)
      .def("decode", &Tokenizer::decode);
  nb::class_<Generator>(module, "Generator")
      .def(nb::init<nb::handle, size_t>())
      .def("start", &Generator::start, nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg().none(), nb::arg())
      .def("next", &Generator::next)
      .def("answer", &Generator::answer)
      .def("cancel", &Generator::cancel)
      .def("conversation", &Generator::conversation)
      .def("set_conversation", &Generator::set_conversation)
      .def("save", &Generator::save)
      .def("restore", &Generator::restore);
  nb::class_<Embedder>(module, "Embedder").def(nb::init<nb::handle, size_t>()).def("run", &Embedder::run);
}

}  // namespace xg::python
