// Checks a build of the runtime alone, under an emulator or on a phone. It prints JSON.
//
//   runtime_probe ops --device D
//   runtime_probe run MODEL --device D --tokens 1,2,3 --max-new-tokens N --logits FILE
//   runtime_probe transcribe MODEL CLIP.wav --device D --dump FILE
//
// The flags are those that test_matrix.py gives to `ingot`. Decoding is always greedy.
#include <iostream>

#include "audio/recording.h"
#include "backends/registry.h"
#include "base/strings.h"
#include "cli/render/tensor_dump.h"
#include "conformance/conformance.h"
#include "model/model.h"

namespace ingot {
namespace {

struct Arguments {
  std::vector<std::string> words;

  bool has(std::string_view flag) const { return std::ranges::find(words, flag) != words.end(); }
  const std::string& value(std::string_view flag) const {
    const auto found = std::ranges::find(words, flag);
    if (words.end() - found < 2) refuse("{} is missing", flag);
    return found[1];
  }
  int64_t number(std::string_view flag) const { return std::stoll(value(flag)); }
};

// More threads than some cases have heads or panels, whatever the machine.
constexpr int kThreads = 3;

std::unique_ptr<Model> open_named(const Arguments& arguments, Use use) {
  return open_model(arguments.words.at(1), {.use = use,
                                            .device = arguments.value("--device"),
                                            .threads = kThreads,
                                            .sizes = {.reuse_prefixes = false}});
}

Json check_ops(const Arguments& arguments) {
  const std::unique_ptr<Backend> backend = open_backend({arguments.value("--device"), kThreads});
  std::set<std::string> variants;
  Json::Array failures;
  int runs = 0;
  for (const conformance::Case& test : conformance::all_cases()) {
    for (const conformance::Result& result : conformance::check(*backend, test)) {
      ++runs;
      variants.insert(result.variants.begin(), result.variants.end());
      if (result.passed()) continue;
      failures.emplace_back(
          str("{} with {}: {}", test.name, Json::list(result.variants).dump(), result.failure));
    }
  }
  return Json::Object{{"runs", runs}, {"variants", Json::list(variants)}, {"failures", std::move(failures)}};
}

Json run(const Arguments& arguments) {
  const std::unique_ptr<Model> model = open_named(arguments, Use::kText);
  std::vector<Token> prompt;
  for (const std::string_view id : split(arguments.value("--tokens"), ','))
    prompt.push_back(std::stoi(std::string(id)));
  cli::TensorDump dump(arguments.value("--logits"));
  const auto take = [&, width = model->language().vocabulary()](std::span<const float> rows) {
    dump.append("logits", {std::ssize(rows) / width, width}, rows);
  };
  Request request{.prompt = {prompt},
                  .sampling = {.temperature = 0},
                  .max_new_tokens = arguments.number("--max-new-tokens"),
                  .logits = {0, std::ssize(prompt), take}};
  const Generation generation = model->engine().submit(std::move(request)).finish();
  dump.commit();
  return Json::Object{{"tokens", Json::list(generation.tokens)}};
}

std::unique_ptr<audio::Source> read_clip(const std::string& path) {
  audio::ByteStream bytes = audio::ByteStream::open(path, {});
  const std::unique_ptr<audio::Recording> clip = audio::open_wav(bytes);
  if (!clip || clip->format().rate != audio::kSampleRate || clip->format().channels != 1)
    refuse("{}: expected a 16 kHz mono WAV file", path);
  std::vector<float> samples;
  for (std::vector<float> block = clip->read(); !block.empty(); block = clip->read())
    samples.insert(samples.end(), block.begin(), block.end());
  return audio::from_samples(std::move(samples), path);
}

Json transcribe(const Arguments& arguments) {
  const std::unique_ptr<Model> model = open_named(arguments, Use::kSpeech);
  cli::TensorDump dump(arguments.value("--dump"));
  TranscribeOptions options{.language = arguments.has("--language") ? arguments.value("--language") : "",
                            .timestamps = !arguments.has("--no-timestamps"),
                            .fallback = !arguments.has("--no-fallback"),
                            .on_tensor = std::bind_front(&cli::TensorDump::append, &dump)};
  if (arguments.has("--max-new-tokens")) options.max_new_tokens = arguments.number("--max-new-tokens");
  std::vector<Token> tokens;
  model->transcriber().transcribe(*read_clip(arguments.words.at(2)), options, [&](const Segment& segment) {
    tokens.insert(tokens.end(), segment.tokens.begin(), segment.tokens.end());
  });
  dump.commit();
  return Json::Object{{"tokens", Json::list(tokens)}};
}

Json execute(const Arguments& arguments) {
  const std::string command = arguments.words.empty() ? "" : arguments.words[0];
  if (command == "ops") return check_ops(arguments);
  if (command == "run") return run(arguments);
  if (command == "transcribe") return transcribe(arguments);
  refuse("expected ops, run or transcribe, found '{}'", command);
}

}  // namespace
}  // namespace ingot

int main(int count, char** words) {
  try {
    std::cout << ingot::execute({{words + 1, words + count}}).dump() << '\n';
  } catch (const std::exception& error) {
    std::cerr << "runtime_probe: " << error.what() << '\n';
    return 1;
  }
}
