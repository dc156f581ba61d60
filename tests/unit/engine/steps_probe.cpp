// Usage: steps_probe MODEL DEVICE ROWS OUTPUT PROMPTS
// Steps the prompts, a JSON list of lists of ids, through the model together, ROWS of each at a time. Writes
// the logits of every token, prompt after prompt, as raw floats.
#include <fstream>

#include "backends/registry.h"
#include "engine/session.h"
#include "tasks/language_model.h"

namespace ingot {
namespace {

void probe(std::span<char*> arguments) {
  const LanguageModel model(arguments[1]);
  const int64_t most_rows = std::stoi(arguments[3]);
  std::vector<std::vector<Token>> prompts;
  const Json listed = Json::parse(arguments[5], "PROMPTS");
  for (const Json& ids : listed.as_array("PROMPTS")) {
    prompts.emplace_back();
    for (const Json& id : ids.as_array("ids")) prompts.back().push_back(static_cast<Token>(id.as_int("id")));
  }
  const std::unique_ptr<Backend> backend = open_backend({arguments[2]});
  DecoderSession session(model, *backend, {1024, std::ssize(prompts)});
  Decoder& decoder = session.decoder();
  std::vector<Sequence> sequences(prompts.size(), decoder.new_sequence());
  std::vector<std::vector<float>> logits(prompts.size());
  const std::vector<op::SampleSettings> outputs(most_rows, {.limit = 1});
  for (;;) {
    std::vector<Feed> feeds;
    for (size_t i = 0; i < prompts.size(); ++i) {
      const std::span<const Token> rest = std::span(prompts[i]).subspan(sequences[i].length());
      const int64_t rows = std::min(most_rows, std::ssize(rest));
      if (rows > 0) feeds.push_back({&sequences[i], rest.first(rows), std::span(outputs).first(rows)});
    }
    if (feeds.empty()) break;
    decoder.step(feeds);
    int64_t row = 0;
    for (const Feed& feed : feeds) {
      std::vector<float>& kept = logits[feed.sequence - sequences.data()];
      kept.resize(feed.sequence->length() * decoder.vocabulary());
      decoder.read_logits(std::span(kept).last(feed.tokens.size() * decoder.vocabulary()), row);
      row += std::ssize(feed.tokens);
    }
    session.backend().finish();
  }
  std::ofstream file(arguments[4], std::ios::binary);
  for (const std::vector<float>& kept : logits) file << as_text(std::as_bytes(std::span(kept)));
}

}  // namespace
}  // namespace ingot

int main(int count, char** arguments) {  // NOLINT(bugprone-exception-escape)
  ingot::probe({arguments, static_cast<size_t>(count)});
}
