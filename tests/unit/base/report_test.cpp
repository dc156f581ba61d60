#include <gtest/gtest.h>

#include "base/error.h"
#include "base/notice.h"
#include "base/progress.h"

namespace ingot {
namespace {

TEST(Errors, BadInputFailuresAndBugsHaveDistinctTypes) {
  EXPECT_THROW(refuse("bad {}", 1), InputError);
  EXPECT_THROW(INGOT_ASSERT(str("{}", 1) == "2"), std::logic_error);
  try {
    fail("lost {}", "device");
  } catch (const std::runtime_error& error) {
    EXPECT_STREQ(error.what(), "lost device");
    EXPECT_EQ(dynamic_cast<const InputError*>(&error), nullptr);
  }
}

TEST(Notice, GoesToTheHandlerInsteadOfStandardError) {
  std::string seen;
  testing::internal::CaptureStderr();
  set_notice_handler([&](std::string_view text) { seen = text; });
  notice("first {}", 1);
  set_notice_handler(nullptr);
  notice("second");
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "second\n");
  EXPECT_EQ(seen, "first 1");
}

TEST(Progress, IsOnePlainLineInALog) {
  testing::internal::CaptureStderr();
  {
    Progress progress("Copying", 2'500'000);
    for (int i = 0; i < 25; ++i) progress.advance(100'000);
  }
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "Copying (2.5 MB)\n");
}

}  // namespace
}  // namespace ingot
