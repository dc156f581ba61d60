// Answers each line of standard input, and remembers the conversation.
#include <ingot/ingot_cpp.h>

#include <deque>
#include <iostream>

int main(int argc, char** argv) try {
  if (argc != 2) throw std::invalid_argument("Usage: chat MODEL");
  ingot::Model model(argv[1]);
  std::deque<std::string> texts;  // which the messages point into
  std::vector<ingot_message> messages;
  for (std::string line; std::getline(std::cin, line);) {
    messages.push_back({"user", texts.emplace_back(line).c_str()});
    const ingot::Answer answer = model.chat(
        messages, {}, [](const ingot_piece& piece) { std::cout << ingot::view(piece.text) << std::flush; });
    messages.push_back({"assistant", texts.emplace_back(ingot::view(answer->text)).c_str()});
    std::cout << '\n';
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
