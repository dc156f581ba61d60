// The C API for C++17: handles and results free themselves, callbacks are functions, and failures throw.
#ifndef INGOT_INGOT_CPP_H
#define INGOT_INGOT_CPP_H

#include <ingot/ingot.h>

#include <exception>
#include <functional>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

// The inline namespace keeps these names apart from those inside the static library.
namespace ingot {
inline namespace v1 {

class Error : public std::runtime_error {
 public:
  Error(ingot_status status, const char* message) : std::runtime_error(message), status_(status) {}
  ingot_status status() const { return status_; }

 private:
  ingot_status status_;
};

inline void check(ingot_status status) {
  if (status != INGOT_OK) throw Error(status, ingot_last_error());
}

inline std::string_view view(ingot_text text) { return {text.data, text.length}; }

// No part of the interface.
namespace internal {

template <typename Options, void (*Init)(Options*, size_t)>
struct Initialized : Options {
  Initialized() { Init(this, sizeof(Options)); }
};

template <typename Thing, void (*Free)(Thing*)>
struct Freeing {
  void operator()(Thing* thing) const { Free(thing); }
};
template <typename Thing, void (*Free)(Thing*)>
using Owned = std::unique_ptr<Thing, Freeing<Thing, Free>>;

// Calls a C function whose last argument receives the result.
template <typename Result, typename Function, typename... Arguments>
Result receive(Function function, Arguments... arguments) {
  typename Result::pointer result = nullptr;
  check(function(arguments..., &result));
  return Result(result);
}

inline std::vector<const char*> c_strings(const std::vector<std::string>& texts) {
  std::vector<const char*> pointers;
  pointers.reserve(texts.size());
  for (const std::string& text : texts) pointers.push_back(text.c_str());
  return pointers;
}

// Carries a callback's exception around the library.
template <typename Event>
class Relay {
 public:
  explicit Relay(std::function<void(const Event&)> callback) : callback_(std::move(callback)) {}

  void attach(int (*&handler)(const Event*, void*), void*& user_data) {
    if (!callback_) return;
    user_data = this;
    handler = [](const Event* event, void* self) {
      auto& relay = *static_cast<Relay*>(self);
      try {
        relay.callback_(*event);
        return 0;
      } catch (...) {
        relay.thrown_ = std::current_exception();
        return 1;
      }
    };
  }

  template <typename Action>
  auto around(Action action) {
    try {
      return action();
    } catch (const Error&) {
      if (thrown_) std::rethrow_exception(std::exchange(thrown_, nullptr));
      throw;
    }
  }

 private:
  std::function<void(const Event&)> callback_;
  std::exception_ptr thrown_;
};

}  // namespace internal

using ExportOptions = internal::Initialized<ingot_export_options, ingot_export_options_init>;
using LoadOptions = internal::Initialized<ingot_load_options, ingot_load_options_init>;
using GenerateOptions = internal::Initialized<ingot_generate_options, ingot_generate_options_init>;
using EmbedOptions = internal::Initialized<ingot_embed_options, ingot_embed_options_init>;
using TranscribeOptions = internal::Initialized<ingot_transcribe_options, ingot_transcribe_options_init>;

using Outputs = internal::Owned<ingot_outputs, ingot_outputs_free>;
using Answer = internal::Owned<ingot_answer, ingot_answer_free>;
using Embeddings = internal::Owned<ingot_embeddings, ingot_embeddings_free>;
using Transcript = internal::Owned<ingot_transcript, ingot_transcript_free>;

// What these throw cancels the call, and comes out of it.
using OnPiece = std::function<void(const ingot_piece&)>;
using OnSegment = std::function<void(const ingot_segment&)>;

class Cancellation {
 public:
  Cancellation() : handle_(internal::receive<decltype(handle_)>(ingot_cancellation_create)) {}
  void cancel() { ingot_cancel(handle_.get()); }
  const ingot_cancellation* get() const { return handle_.get(); }

 private:
  internal::Owned<ingot_cancellation, ingot_cancellation_free> handle_;
};

class Listener {
 public:
  Listener(ingot_model* model, int32_t rate, OnSegment on_segment, TranscribeOptions options)
      : relay_(std::make_unique<internal::Relay<ingot_segment>>(std::move(on_segment))) {
    relay_->attach(options.on_segment, options.user_data);
    handle_ = internal::receive<decltype(handle_)>(ingot_listen, model, rate, &options);
  }

  void feed(const float* samples, size_t count) {
    relay_->around([&] { check(ingot_listener_feed(handle_.get(), samples, count)); });
  }
  Transcript finish() {
    return relay_->around(
        [&] { return internal::receive<Transcript>(ingot_listener_finish, handle_.get()); });
  }

 private:
  std::unique_ptr<internal::Relay<ingot_segment>> relay_;
  internal::Owned<ingot_listener, ingot_listener_free> handle_;
};

class Model {
  template <typename Function, typename... Arguments>
  Answer answer(Function function, GenerateOptions& options, OnPiece on_piece, Arguments... arguments) {
    internal::Relay<ingot_piece> relay(std::move(on_piece));
    relay.attach(options.on_piece, options.user_data);
    return relay.around([&] { return internal::receive<Answer>(function, get(), arguments..., &options); });
  }

  template <typename Function, typename... Arguments>
  Transcript transcribe_with(Function function, TranscribeOptions& options, OnSegment on_segment,
                             Arguments... arguments) {
    internal::Relay<ingot_segment> relay(std::move(on_segment));
    relay.attach(options.on_segment, options.user_data);
    return relay.around(
        [&] { return internal::receive<Transcript>(function, get(), arguments..., &options); });
  }

 public:
  explicit Model(const std::string& name, const LoadOptions& options = {})
      : handle_(internal::receive<decltype(handle_)>(ingot_load, name.c_str(), &options)) {}

  ingot_model* get() const { return handle_.get(); }
  const ingot_model_info& info() const { return *ingot_model_get_info(get()); }

  Outputs call(const std::vector<ingot_tensor>& inputs, const ingot_cancellation* cancellation = nullptr) {
    return internal::receive<Outputs>(ingot_call_cancellable, get(), inputs.data(), inputs.size(),
                                      cancellation);
  }
  void reset() { check(ingot_reset(get())); }

  Answer generate(const std::string& prompt, GenerateOptions options = {}, OnPiece on_piece = {}) {
    return answer(ingot_generate, options, std::move(on_piece), prompt.c_str());
  }
  Answer generate_from_tokens(const std::vector<int32_t>& tokens, GenerateOptions options = {},
                              OnPiece on_piece = {}) {
    return answer(ingot_generate_from_tokens, options, std::move(on_piece), tokens.data(), tokens.size());
  }
  Answer chat(const std::vector<ingot_message>& messages, GenerateOptions options = {},
              OnPiece on_piece = {}) {
    return answer(ingot_chat, options, std::move(on_piece), messages.data(), messages.size());
  }
  Answer chat_json(const std::string& request, GenerateOptions options = {}, OnPiece on_piece = {}) {
    return answer(ingot_chat_json, options, std::move(on_piece), request.c_str());
  }

  Embeddings embed(const std::vector<std::string>& texts, const EmbedOptions& options = {}) {
    return internal::receive<Embeddings>(ingot_embed, get(), internal::c_strings(texts).data(), texts.size(),
                                         &options);
  }
  Embeddings rerank(const std::string& query, const std::vector<std::string>& documents,
                    const EmbedOptions& options = {}) {
    return internal::receive<Embeddings>(ingot_rerank, get(), query.c_str(),
                                         internal::c_strings(documents).data(), documents.size(), &options);
  }

  Transcript transcribe_file(const std::string& path, TranscribeOptions options = {},
                             OnSegment on_segment = {}) {
    return transcribe_with(ingot_transcribe_file, options, std::move(on_segment), path.c_str());
  }
  Transcript transcribe(const std::vector<float>& samples, int32_t rate, TranscribeOptions options = {},
                        OnSegment on_segment = {}) {
    return transcribe_with(ingot_transcribe, options, std::move(on_segment), samples.data(), samples.size(),
                           rate);
  }
  Listener listen(int32_t rate, const TranscribeOptions& options = {}, OnSegment on_segment = {}) {
    return {get(), rate, std::move(on_segment), options};
  }

 private:
  internal::Owned<ingot_model, ingot_model_free> handle_;
};

inline void export_model(const std::string& source, const std::string& output,
                         const ExportOptions& options = {}) {
  check(ingot_export(source.c_str(), output.c_str(), &options));
}

}  // namespace v1
}  // namespace ingot

#endif
