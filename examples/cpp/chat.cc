// chat MODEL.xnng answers each line of its input. Make the model with xnngraph-export.

#include <iostream>
#include <xnngraph/text.hpp>

int main(int argc, char** argv) try {
  const auto model = xnngraph::Model::open(argc > 1 ? argv[1] : "smol.xnng").value();
  auto generator = xnngraph::Generator::create(model).value();
  for (std::string line; std::getline(std::cin, line); std::cout << '\n') {
    generator.chat(line, {}, [](std::string_view piece) { std::cout << piece << std::flush; }).value();
  }
} catch (const xnngraph::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
