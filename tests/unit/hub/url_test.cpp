#include "hub/url.h"

#include <gtest/gtest.h>

namespace ingot::hub {
namespace {

TEST(Url, SplitsAnAddress) {
  const Url url = Url::parse("HTTPS://me:p%40ss@Hub.Example:8443/a/b?c=d#e").value();
  EXPECT_EQ(url.origin(), "https://hub.example:8443");
  EXPECT_EQ(url.user, "me");
  EXPECT_EQ(url.password, "p@ss");
  EXPECT_EQ(url.target, "/a/b?c=d");
  EXPECT_EQ(Url::parse("https://hub.example:443").value().origin(), "https://hub.example");
  EXPECT_EQ(Url::parse("http://[::1]:81").value().host, "::1");
  EXPECT_EQ(Url::parse("http://[::1]").value().origin(), "http://[::1]");
}

TEST(Url, RejectsWhatIsNotHttp) {
  for (const char* text :
       {"", "hub.example", "file:///a", "http://", "http://a:0", "http://a:x", "http://a/b c"}) {
    EXPECT_FALSE(Url::parse(text)) << text;
  }
}

// The cases are from RFC 3986, section 5.4.1.
TEST(Url, ResolvesReferences) {
  const auto resolve = [](const char* reference) {
    const Url url = Url::parse("http://a/b/c/d;p?q").value().resolve(reference).value();
    return url.origin() + url.target;
  };
  EXPECT_EQ(resolve("g"), "http://a/b/c/g");
  EXPECT_EQ(resolve("/g"), "http://a/g");
  EXPECT_EQ(resolve("//g"), "http://g/");
  EXPECT_EQ(resolve("?y"), "http://a/b/c/d;p?y");
  EXPECT_EQ(resolve("g?y"), "http://a/b/c/g?y");
}

TEST(Url, PercentEncodingRoundTrips) {
  EXPECT_EQ(percent_encode("a b/é+#", "/"), "a%20b/%C3%A9%2B%23");
  EXPECT_EQ(percent_decode("a%20b/%c3%A9%2B%23"), "a b/é+#");
  EXPECT_EQ(percent_decode("100%zz%4"), "100%zz%4");
}

}  // namespace
}  // namespace ingot::hub
