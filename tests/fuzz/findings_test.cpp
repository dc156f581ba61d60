// Each file in findings/ once made Ingot crash, hang or take all memory. Its folder names the target.
#include <gtest/gtest.h>

#include "targets/targets.h"

namespace ingot::fuzz {
namespace {

TEST(Findings, EachWorksOrIsRefused) {
  int count = 0;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(FUZZ_FINDINGS)) {
    if (!entry.is_regular_file()) continue;
    std::cout << entry.path() << std::endl;  // NOLINT(performance-avoid-endl): a crash must not lose it
    const Target& target = find_target(entry.path().parent_path().filename().string());
    EXPECT_NO_THROW(target.attempt(as_text(MappedFile(entry.path()).bytes()))) << entry.path();
    ++count;
  }
  EXPECT_GT(count, 0);
}

}  // namespace
}  // namespace ingot::fuzz
