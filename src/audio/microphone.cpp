// PortAudio is loaded when it is first needed, so that the program runs on machines without it.
#include <array>
#include <chrono>
#include <condition_variable>
#include <mutex>

#include "audio/recording.h"
#include "base/error.h"
#include "base/strings.h"
#include "os/library.h"

namespace ingot::audio {
namespace {

constexpr std::array kRates = {kSampleRate, 48000, 44100};
constexpr int64_t kBacklogSeconds = 120;
constexpr std::chrono::milliseconds kPollInterval{100};

// The part of PortAudio 19's interface that is used. A negative result is an error.
using Word = unsigned long;  // NOLINT(google-runtime-int): PortAudio's own type
using Callback = int (*)(const void* input, void* output, Word frames, const void* time, Word flags,
                         void* user);
constexpr Word kFloat32 = 1;

class PortAudio {
 public:
  template <typename Function>
  Function* find(const char* name) const {
    try {
      return library_.find<Function*>(name);
    } catch (const os::LibraryError&) {
      fail("the PortAudio library lacks {}. Install version 19", name);
    }
  }

  template <typename Result = int, typename... Args>
  Result call(const char* name, Args... args) const {
    return find<Result(Args...)>(name)(args...);
  }

  void check(int result) const {
    if (result >= 0) return;
    fail("the microphone does not record: {}. Check the system's default input and its permissions",
         call<const char*>("Pa_GetErrorText", result));
  }

 private:
  static os::Library load_library() {
    const std::optional<std::string> path = environment("INGOT_PORTAUDIO");
    try {
      return path ? os::Library(*path) : os::Library("portaudio", 2);
    } catch (const os::LibraryError&) {
      if (path)
        refuse("{}: cannot be loaded. Set INGOT_PORTAUDIO to the PortAudio library, or unset it", *path);
      fail(
          "the microphone needs PortAudio. Install it (libportaudio2, or portaudio), or pipe a recorder's "
          "WAV into --stream -");
    }
  }

  os::Library library_ = load_library();
};

// Sound arrives on PortAudio's thread and waits in a queue, so that a slow step of the model loses none.
class Microphone : public Recording {
 public:
  explicit Microphone(std::function<bool()> should_stop) : should_stop_(std::move(should_stop)) {
    api_.check(api_.call("Pa_Initialize"));
    int result = 0;
    for (const int rate : kRates) {
      rate_ = rate;
      result = api_.call("Pa_OpenDefaultStream", &stream_, 1, 0, kFloat32, static_cast<double>(rate), Word{0},
                         Callback{on_sound}, static_cast<void*>(this));
      if (result >= 0) return;
    }
    terminate_();
    api_.check(result);
  }
  Microphone(const Microphone&) = delete;
  Microphone& operator=(const Microphone&) = delete;
  // This closes the stream too.
  ~Microphone() override { terminate_(); }

  SoundFormat format() const override { return {.rate = rate_}; }

  std::vector<float> read() override {
    if (!std::exchange(started_, true)) api_.check(api_.call("Pa_StartStream", stream_));
    while (!stopped_) {
      if (should_stop_ && should_stop_()) {
        stopped_ = true;
        api_.check(api_.call("Pa_StopStream", stream_));
      } else if (wait_for_sound()) {
        break;
      } else if (api_.call("Pa_IsStreamActive", stream_) != 1) {
        stopped_ = was_lost_ = true;
      }
    }
    return take_queue();
  }

 private:
  static int on_sound(const void* input, void* /*output*/, Word frames, const void* /*time*/, Word /*flags*/,
                      void* user) {
    auto& self = *static_cast<Microphone*>(user);
    const std::span samples(static_cast<const float*>(input), frames);
    const std::scoped_lock lock(self.mutex_);
    self.overflowed_ = self.overflowed_ || std::ssize(self.queue_) >= kBacklogSeconds * self.rate_;
    if (!self.overflowed_) self.queue_.insert(self.queue_.end(), samples.begin(), samples.end());
    self.arrival_.notify_one();
    return 0;
  }

  bool wait_for_sound() {
    std::unique_lock lock(mutex_);
    return arrival_.wait_for(lock, kPollInterval, [this] { return !queue_.empty() || overflowed_; });
  }

  // What was recorded before a failure is handed on first.
  std::vector<float> take_queue() {
    const std::scoped_lock lock(mutex_);
    if (queue_.empty() && overflowed_) {
      fail(
          "the model fell {} s behind the microphone, so recording stopped. Try --quant int4, or a faster "
          "device",
          kBacklogSeconds);
    }
    if (queue_.empty() && was_lost_) fail("the microphone has stopped. Check that it is plugged in");
    return std::exchange(queue_, {});
  }

  PortAudio api_;
  int (*terminate_)() = api_.find<int()>("Pa_Terminate");
  std::function<bool()> should_stop_;
  void* stream_ = nullptr;
  int64_t rate_ = 0;
  bool started_ = false;
  bool stopped_ = false;
  bool was_lost_ = false;

  std::mutex mutex_;
  std::condition_variable arrival_;
  std::vector<float> queue_;
  bool overflowed_ = false;
};

}  // namespace

std::unique_ptr<Source> open_microphone(const OpenOptions& options) {
  return to_source(std::make_unique<Microphone>(options.should_stop), "the microphone");
}

}  // namespace ingot::audio
