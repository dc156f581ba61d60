// The limits on templates. What they render is compared with transformers in tests/python.
#include "text/chat_template.h"

#include <gtest/gtest.h>

#include "base/error.h"

namespace ingot {
namespace {

std::string repeated(std::string_view text, int count) {
  std::string all;
  for (int i = 0; i < count; ++i) all += text;
  return all;
}

void expect_refusal(const std::string& source, std::string_view cause) {
  try {
    ChatTemplate(source, "template").render(Json::Object{});
    ADD_FAILURE() << "rendered " << source.substr(0, 100);
  } catch (const InputError& error) {
    EXPECT_NE(std::string_view(error.what()).find(cause), std::string_view::npos) << error.what();
  }
}

// Sets ns.x to `next` a thousand times.
std::string iterated(std::string_view first, std::string_view next) {
  return str(
      "{{% set ns = namespace(x={}) %}}{{% for i in range(1000) %}}{{% set ns.x = {} %}}{{% endfor %}}",
      first, next);
}

TEST(ChatTemplate, BoundsNesting) {
  for (const char* opening : {"(", "[", "-", "not ", "f(", "1 if 1 else "}) {
    expect_refusal("{{ " + repeated(opening, 10'000) + "1 }}", "too deeply");
  }
  expect_refusal(repeated("{% if 1 %}", 10'000), "too deeply");
  expect_refusal("{{ 1" + repeated(" + 1", 10'000) + " }}", "operations deep");
  expect_refusal(iterated("[]", "[ns.x]"), "levels deep");
  expect_refusal(iterated("[]", "[ns.x.count]"), "levels deep");
}

TEST(ChatTemplate, BoundsRecursion) {
  expect_refusal("{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}", "too deeply");
  expect_refusal("{% macro m(a=m()) %}{% endmacro %}{{ m() }}", "too deeply");
}

TEST(ChatTemplate, BoundsSize) {
  expect_refusal(iterated("'a'", "ns.x ~ ns.x"), "a text of over");
  expect_refusal("{% for i in range(1000) %}{{ 'abcdefghij' * 1000 * 10 }}{% endfor %}", "a text of over");
  expect_refusal("{{ ([0] * 10000) * 10 ** 12 }}", "memory");
  expect_refusal("{{ 2 ** 64 }}", "64 bits");
}

TEST(ChatTemplate, BoundsTime) {
  expect_refusal("{% for i in range(100000) %}{% set r = range(100000) %}{% endfor %}", "steps");
}

TEST(ChatTemplate, RendersALongConversation) {
  const std::string content(400, 'x');
  const Json message = Json::Object{{"role", "user"}, {"content", content}};
  const ChatTemplate chat("{% for m in messages %}{{ m.role + ':' + m.content | trim }}{% endfor %}",
                          "template");
  EXPECT_EQ(chat.render(Json::Object{{"messages", Json::Array(20'000, message)}}).bytes(),
            repeated("user:" + content, 20'000));
}

}  // namespace
}  // namespace ingot
