// Lets the Python tests drive the text component.
#include <cmath>
#include <optional>

#include "probe_loop.h"
#include "tasks/chat/answer_reader.h"
#include "text/chat_template.h"
#include "text/grammar/constraint.h"
#include "text/grammar/json_schema.h"
#include "text/sampler.h"
#include "text/tokenizer_file.h"

namespace ingot {
namespace {

std::vector<Token> tokens_of(const Json& list) {
  std::vector<Token> tokens;
  for (const Json& id : list.as_array("ids")) tokens.push_back(static_cast<Token>(id.as_int("an id")));
  return tokens;
}

SamplingOptions sampling_options(const Json& request) {
  SamplingOptions options;
  const auto read = [&]<typename T>(std::string_view name, T& field) {
    if (!request[name].is_null()) field = static_cast<T>(request[name].as_number(name));
  };
  read("temperature", options.temperature);
  read("top_k", options.top_k);
  read("top_p", options.top_p);
  read("min_p", options.min_p);
  read("repetition_penalty", options.repetition_penalty);
  return options;
}

// The kept ids, and the first token that each of `draws` seeds gives.
Json sample(const Json& request) {
  std::vector<float> logits;
  for (const Json& logit : request["logits"].as_array("logits")) logits.push_back(logit.as_number("a logit"));
  const std::vector<Token> prompt = tokens_of(request["prompt"]);
  SamplingOptions options = sampling_options(request);
  Json::Array drawn;
  for (; std::ssize(drawn) < request["draws"].as_int("draws"); ++options.seed) {
    std::vector<float> copy = logits;
    drawn.emplace_back(Sampler(options, prompt).draw(copy));
  }
  Sampler sampler(options, prompt);
  sampler.adjust(logits);
  const float threshold = sampler.threshold(logits);
  Json::Array kept;
  for (size_t id = 0; id < logits.size(); ++id) {
    if (logits[id] >= threshold) kept.emplace_back(id);
  }
  return Json::Object{{"kept", kept}, {"drawn", drawn}};
}

// Whether an answer to any of the schemas may begin with the text.
bool may_begin(const Json& request, const Tokenizer& tokenizer) {
  grammar::Builder builder;
  const grammar::Rule any = builder.impossible();
  for (const Json& schema : request["schemas"].as_array("schemas"))
    builder.extend(any, grammar::add_json_schema(builder, schema, "schema"));
  grammar::GrammarConstraint constraint(
      std::make_shared<const grammar::Grammar>(std::move(builder).finish(any)),
      std::make_shared<const grammar::TokenTrie>(tokenizer, std::vector<Token>(), nullptr));
  for (const Token token : tokenizer.encode(request["text"].as_string("text"))) {
    if (!constraint.allowed().contains(token)) return false;
    constraint.accept(token);
  }
  return true;
}

Json answer(const Json& request, std::optional<Tokenizer>& tokenizer) {
  const std::string& action = request["action"].as_string("action");
  if (action == "sample") return sample(request);
  if (action == "render" || action == "prompt") {
    const ChatTemplate chat(request["source"].as_string("source"), "template");
    Json::Object named = request["variables"].as_object("variables");
    std::erase_if(named, [](const auto& variable) { return !variable.first.ends_with("_token"); });
    if (action == "prompt") return Json::list(chat.encode(request["variables"], named, tokenizer.value()));
    return chat.render(request["variables"]).bytes();
  }
  if (action == "load") {
    // Going through the stored form tests that too.
    const Json& file = request["file"];
    const std::string stored =
        (file.is_null() ? Tokenizer::from_json(request["tokenizer"], "tokenizer.json")
                        : Tokenizer::build(read_tokenizer_file(file.as_string("file")).spec, "the file"))
            .serialize();
    tokenizer = Tokenizer::deserialize(as_bytes(stored), "model.ingot");
    return tokenizer->size();
  }
  if (action == "may_begin") return may_begin(request, tokenizer.value());
  if (action == "encode") {
    return Json::list(
        tokenizer.value().encode(request["text"].as_string("text"),
                                 {.add_special = request["add_special"].as_bool("add_special"),
                                  .match_special = request["match_special"].as_bool("match_special")}));
  }
  const std::vector<Token> ids = tokens_of(request["ids"]);
  if (action == "decode")
    return tokenizer.value().decode(ids, request["skip_special"].as_bool("skip_special"));
  INGOT_ASSERT(action == "stream");
  AnswerReader stream(&tokenizer.value(), {});
  Json::Array pieces;
  for (const Token id : ids) pieces.emplace_back(stream.push(id).content);
  pieces.emplace_back(stream.finish().content);
  return pieces;
}

}  // namespace
}  // namespace ingot

int main() {
  std::optional<ingot::Tokenizer> tokenizer;
  ingot::answer_requests([&](const ingot::Json& request) { return ingot::answer(request, tokenizer); });
}
