#include "tasks/speech/prompted/ask.h"

#include "artifact/text_task.h"
#include "tasks/speech/prompted/listener.h"
#include "text/text_stream.h"

namespace ingot {

AudioAnswer ask_about_audio(const Artifact& artifact, const BackendOpener& open, audio::Source& source,
                            std::string_view question, GenerateOptions options, bool ignore_end,
                            const std::vector<std::string>& stop_strings,
                            const std::function<void(const std::string&)>& on_text) {
  if (artifact.task()["kind"] != Json(text_task::kHearingKind)) {
    refuse("{}: does not answer questions about audio. Use a model that does, such as Voxtral",
           artifact.file().path().string());
  }
  std::vector<float> samples = audio::read_all(source);
  if (samples.empty()) refuse("{}: holds no sound. Give a recording to ask about", source.name());
  // No token is shorter than a byte.
  Listener listener(artifact, open, std::ssize(samples),
                    std::ssize(question) + std::min<int64_t>(options.max_new_tokens, INT32_MAX));
  std::vector<Token> request = listener.encode(question);
  for (const Token token : listener.tokens("after_request")) request.push_back(token);
  for (const Token token : listener.tokens("end_tokens")) {
    if (!ignore_end) options.stop_tokens.push_back(token);
  }

  TextStream stream(*listener.session().tokenizer(), stop_strings);
  Generation generation = listener.answer(std::move(samples), request, options, [&](Token token) {
    on_text(stream.push(token));
    return !stream.stopped();
  });
  on_text(stream.finish());
  return {listener.prompt(), std::move(generation), listener.session().backend().description()};
}

}  // namespace ingot
