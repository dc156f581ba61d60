// What only a caller in C or C++ can do to the API. Usage: api_probe SCRIPTED_MODEL STREAMING_MODEL
#include <gtest/gtest.h>
#include <ingot/ingot_cpp.h>

#include <cmath>
#include <cstring>
#include <future>

namespace {

const char* scripted_path = nullptr;
const char* streaming_path = nullptr;

ingot::Model load(const char* path) {
  ingot::LoadOptions options;
  options.device = "cpu";
  options.threads = 1;
  return ingot::Model(path, options);
}

void expect_error(ingot_status status, ingot_status expected, const char* part) {
  EXPECT_EQ(status, expected);
  EXPECT_NE(std::strstr(ingot_last_error(), part), nullptr) << ingot_last_error();
}

std::vector<float> hum(size_t count) {
  std::vector<float> samples(count);
  for (size_t at = 0; at < count; ++at) samples[at] = 0.3F * std::sin(static_cast<float>(at * at) * 1e-5F);
  return samples;
}

TEST(Api, RefusesNullAndClearsTheResult) {
  const ingot::Model model = load(scripted_path);
  ingot_model* other = model.get();
  expect_error(ingot_load(nullptr, nullptr, &other), INGOT_BAD_INPUT, "name is NULL");
  EXPECT_EQ(other, nullptr);
  expect_error(ingot_load(scripted_path, nullptr, nullptr), INGOT_BAD_INPUT, "result is NULL");
  expect_error(ingot_export(scripted_path, nullptr, nullptr), INGOT_BAD_INPUT, "output is NULL");
  expect_error(ingot_reset(nullptr), INGOT_BAD_INPUT, "model is NULL");
  expect_error(ingot_generate(model.get(), nullptr, nullptr, nullptr), INGOT_BAD_INPUT, "prompt is NULL");
  expect_error(ingot_generate_from_tokens(model.get(), nullptr, 2, nullptr, nullptr), INGOT_BAD_INPUT,
               "tokens");
  const ingot_message message{"user", nullptr};
  expect_error(ingot_chat(model.get(), &message, 1, nullptr, nullptr), INGOT_BAD_INPUT, "content is NULL");
  expect_error(ingot_chat_json(model.get(), "{", nullptr, nullptr), INGOT_BAD_INPUT, "the request");
  expect_error(ingot_listener_feed(nullptr, nullptr, 0), INGOT_BAD_INPUT, "listener is NULL");
  EXPECT_EQ(ingot_model_get_info(nullptr), nullptr);
}

TEST(Api, EachThreadHasItsOwnError) {
  ingot_reset(nullptr);
  std::async(std::launch::async, [] { ingot_listener_finish(nullptr, nullptr); }).get();
  EXPECT_NE(std::strstr(ingot_last_error(), "model is NULL"), nullptr);
}

TEST(Api, TakesTheOptionsOfOlderAndNewerPrograms) {
  const ingot::Model model = load(scripted_path);
  struct {
    ingot_generate_options known;
    int64_t later;
  } options{};
  const auto generate = [&] { return ingot_generate(model.get(), "Hi", &options.known, nullptr); };
  expect_error(generate(), INGOT_BAD_INPUT, "ingot_generate_options_init");

  options.known.max_new_tokens = -5;
  ingot_generate_options_init(&options.known, offsetof(ingot_generate_options, top_k));
  EXPECT_EQ(options.known.max_new_tokens, -5);
  EXPECT_EQ(generate(), INGOT_OK);

  options.later = 1;
  ingot_generate_options_init(&options.known, sizeof options);
  EXPECT_EQ(generate(), INGOT_OK);
  options.later = 1;
  expect_error(generate(), INGOT_UNSUPPORTED, "newer library");
}

// Programs that were built against the first release rely on these. A struct with a `size` may grow, but not
// into the padding at its end, whose contents those programs do not keep.
TEST(Api, TheFirstReleasesFieldsStayWhereTheyWere) {
  EXPECT_EQ(offsetof(ingot_export_options, uniform), 72U);
  EXPECT_EQ(offsetof(ingot_load_options, int8_cache), 36U);
  EXPECT_EQ(offsetof(ingot_model_info, input_count), 32U);
  EXPECT_EQ(offsetof(ingot_outputs, count), 16U);
  EXPECT_EQ(offsetof(ingot_piece, token_count), 48U);
  EXPECT_EQ(offsetof(ingot_generate_options, ignore_eos), 116U);
  EXPECT_EQ(offsetof(ingot_answer, reused_tokens), 108U);
  EXPECT_EQ(offsetof(ingot_word, text), 24U);
  EXPECT_EQ(offsetof(ingot_segment, word_count), 64U);
  EXPECT_EQ(offsetof(ingot_transcribe_options, max_new_tokens), 60U);
  EXPECT_EQ(offsetof(ingot_transcript, segment_count), 48U);
  EXPECT_EQ(sizeof(ingot_status), 4U);
  EXPECT_EQ(sizeof(ingot_text), 16U);
  EXPECT_EQ(sizeof(ingot_tensor), 32U);
  EXPECT_EQ(sizeof(ingot_message), 16U);
}

TEST(Api, AnAnswerOutlivesItsModel) {
  const ingot::Answer answer = load(scripted_path).chat({{"system", "Be brief."}, {"user", "Hi"}});
  EXPECT_EQ(ingot::view(answer->reasoning), "Let me see.");
  EXPECT_STREQ(answer->tool_calls.data, "[]");
  EXPECT_EQ(answer->finish, INGOT_FINISH_STOP);
}

TEST(Api, AnotherThreadCancels) {
  ingot::Model model = load(scripted_path);
  ingot::Cancellation cancellation;
  ingot::GenerateOptions options;
  options.cancellation = cancellation.get();
  try {
    model.generate("forever", options, [&](const ingot_piece&) {
      std::async(std::launch::async, [&] { cancellation.cancel(); }).get();
    });
    ADD_FAILURE() << "the answer ended by itself";
  } catch (const ingot::Error& error) {
    EXPECT_EQ(error.status(), INGOT_CANCELLED);
  }
  EXPECT_EQ(model.generate("Hi")->token_count, 4U);
}

TEST(Api, ACallbackMayThrowOrCallTheModel) {
  ingot::Model model = load(scripted_path);
  EXPECT_THROW(model.generate("forever", {}, [](const ingot_piece&) { throw std::range_error("enough"); }),
               std::range_error);
  size_t inner_tokens = 0;
  model.generate("Hi", {}, [&](const ingot_piece&) { inner_tokens = model.generate("Hi")->token_count; });
  EXPECT_EQ(inner_tokens, 4U);
}

TEST(Api, AListenerOutlivesItsModelAndEqualsOnePass) {
  const std::vector<float> samples = hum(32000);
  ingot::TranscribeOptions options;
  options.no_vad = 1;  // a listener hears all the sound
  const ingot::Transcript whole = load(streaming_path).transcribe(samples, 16000, options);
  ASSERT_GT(whole->segment_count, 0U);
  std::vector<int32_t> expected, heard;
  for (size_t index = 0; index < whole->segment_count; ++index) {
    const ingot_segment& segment = *whole->segments[index];
    expected.insert(expected.end(), segment.tokens, segment.tokens + segment.token_count);
  }
  ingot::Listener listener = load(streaming_path).listen(16000, {}, [&](const ingot_segment& segment) {
    heard.insert(heard.end(), segment.tokens, segment.tokens + segment.token_count);
  });
  for (size_t at = 0; at < samples.size(); at += 1000) listener.feed(&samples[at], 1000);
  listener.finish();
  EXPECT_EQ(heard, expected);
  EXPECT_THROW(listener.feed(samples.data(), 1), ingot::Error);
}

}  // namespace

int main(int argc, char** argv) {
  testing::InitGoogleTest(&argc, argv);
  if (argc != 3) return 2;
  scripted_path = argv[1];
  streaming_path = argv[2];
  return RUN_ALL_TESTS();
}
