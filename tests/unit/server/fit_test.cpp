#include "engine/fit.h"

#include <gtest/gtest.h>

#include "engine/tiny_model.h"

namespace ingot {
namespace {

DeviceRoom gpu_with(int64_t bytes) { return {"the GPU", true, bytes, bytes}; }

TEST(Fit, TakesWhatThereIsRoomFor) {
  const LanguageModel model = tiny_model(TinyKind::kHybrid);
  const EngineOptions roomy = fit_options(model, {}, gpu_with(INT64_MAX));
  EXPECT_EQ(roomy.context, model.context_limit());
  EXPECT_EQ(roomy.batch, 32);

  const int64_t most = roomy.estimate_memory(model).total(), least = least_memory(model, {});
  ASSERT_LT(least, most);
  for (const int64_t bytes : {most - 1, (least + most) / 2, least}) {
    const EngineOptions options = fit_options(model, {}, gpu_with(bytes));
    options.validate(model);
    EXPECT_LE(options.estimate_memory(model).total(), bytes);
    EXPECT_GT(options.estimate_memory(model).total(), bytes / 3);
  }
  EXPECT_THROW(fit_options(model, {}, gpu_with(least - 1)), InputError);
}

TEST(Fit, KeepsGivenSizesOrNamesTheirFlags) {
  const LanguageModel model = tiny_model(TinyKind::kHybrid);
  const EngineWishes wishes{.options = {.context = 128, .batch = 7}};
  const int64_t least = least_memory(model, wishes);
  const EngineOptions options = fit_options(model, wishes, gpu_with(least));
  EXPECT_EQ(options.context, 128);
  EXPECT_EQ(options.batch, 7);
  try {
    fit_options(model, wishes, gpu_with(least - 1));
    ADD_FAILURE() << "it was not refused";
  } catch (const InputError& error) {
    EXPECT_TRUE(std::string_view(error.what()).ends_with("Lower --context or --batch")) << error.what();
  }
}

}  // namespace
}  // namespace ingot
