// Reads its input as a tokenizer.json if it starts like one, and otherwise as a chat template, and uses the result.

#include "base/error.h"
#include "tasks/text/template/chat_template.h"
#include "tasks/text/tokenizer/tokenizer.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace xg::text;
  const std::string_view input(reinterpret_cast<const char*>(data), size);
  try {
    if (input.starts_with("{\"")) {
      const Tokenizer tokenizer(input);
      const std::vector<int32_t> ids = tokenizer.encode({"It's  naïve, ﬁne</s> 12345 今日 👩\n"}, true);
      tokenizer.decode(ids, false);
      for (const int32_t id : ids) tokenizer.bytes_of(id);
    } else {
      ChatTemplate(input).render(R"({"s": " a é ", "m": [{"role": "user", "content": "Hi"}], "call": {"a": [1, 2.5]}})",
                                 R"({"days": {"items": null}})");
    }
  } catch (const xg::Error&) {
    // A refusal is a right answer.
  }
  return 0;
}
