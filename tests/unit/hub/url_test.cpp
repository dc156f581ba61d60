#include "hub/url.h"

#include <gtest/gtest.h>

namespace ingot::hub {
namespace {

TEST(Url, AnOriginHasOneSpellingAndNoSecret) {
  const Url url = Url::parse("HTTPS://me:p%40ss@Hub.Example:8443/a/b?c=d#e").value();
  EXPECT_EQ(url.origin, "https://hub.example:8443");
  EXPECT_EQ(url.path, "/a/b");
  EXPECT_EQ(Url::parse("https://hub.example:443").value().origin, "https://hub.example");
  EXPECT_EQ(Url::parse("http://[::1]:81").value().origin, "http://[::1]:81");
}

TEST(Url, RejectsWhatIsNotHttp) {
  for (const char* text : {"", "hub.example", "file:///a", "http://", "http://a:x", "http://a/b c"})
    EXPECT_FALSE(Url::parse(text)) << text;
}

// The cases are from RFC 3986, section 5.4.1.
TEST(Url, ResolvesReferences) {
  const auto resolve = [](const char* reference) {
    return Url::parse("http://a/b/c/d;p?q").value().resolve(reference).value().text;
  };
  EXPECT_EQ(resolve("g"), "http://a/b/c/g");
  EXPECT_EQ(resolve("/g"), "http://a/g");
  EXPECT_EQ(resolve("//g"), "http://g/");
  EXPECT_EQ(resolve("?y"), "http://a/b/c/d;p?y");
  EXPECT_EQ(resolve("g?y"), "http://a/b/c/g?y");
}

TEST(Url, KeepsTheSpellingOfAWholeTarget) {
  const auto target = [](const char* reference) {
    return Url::parse("http://a/b/c").value().resolve(reference).value().exact_target;
  };
  EXPECT_EQ(target("https://me@g:1/%2f/../h?%7e#i"), "/%2f/../h?%7e");
  EXPECT_EQ(target("/g//h?u=http://i/j"), "/g//h?u=http://i/j");
  for (const char* reference : {"g//h", "?u=//g/h", "https://g", "/é"})
    EXPECT_EQ(target(reference), "") << reference;
}

TEST(Url, PercentEncodingRoundTrips) {
  EXPECT_EQ(percent_encode("a b/é+#"), "a%20b%2F%C3%A9%2B%23");
  EXPECT_EQ(percent_decode("a%20b/%c3%A9%2B%23"), "a b/é+#");
  EXPECT_EQ(percent_decode("100%zz%4"), "100%zz%4");
}

}  // namespace
}  // namespace ingot::hub
