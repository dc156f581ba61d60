#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <system_error>

#include "audio/recording.h"
#include "base/error.h"
#include "base/strings.h"

extern char** environ;  // NOLINT(readability-redundant-declaration): macOS has it in no header

namespace ingot::audio {
namespace {

// An ffmpeg process that turns a file into WAV on a pipe.
class Ffmpeg : public Recording {
 public:
  explicit Ffmpeg(std::string name) : name_(std::move(name)) {}
  Ffmpeg(const Ffmpeg&) = delete;
  Ffmpeg& operator=(const Ffmpeg&) = delete;

  ~Ffmpeg() override {
    if (process_ == 0) return;
    ::kill(process_, SIGKILL);
    wait();
  }

  // False if there is no ffmpeg.
  bool start(const Descriptor& file, const char* demuxer) {
    std::array ends = {-1, -1};
    if (::pipe(ends.data()) != 0) fail("no pipe can be made: {}", std::generic_category().message(errno));
    ByteStream output(Descriptor{ends[0]}, name_);
    if (!spawn(file.from_start(), Descriptor(ends[1]), demuxer)) return false;
    wav_ = open_wav(output);
    if (wav_) return true;
    refuse_with_log();
  }

  SoundFormat format() const override { return wav_->format(); }

  std::vector<float> read() override {
    std::vector<float> samples = wav_->read();
    if (samples.empty() && process_ != 0 && !wait()) refuse_with_log();
    return samples;
  }

 private:
  bool spawn(const Descriptor& input, const Descriptor& output, const char* demuxer) {
    // The file is standard input and its container is named, so that neither its name nor a playlist in it
    // can make ffmpeg open anything else.
    const std::string command =
        str("ffmpeg -nostdin -v error -protocol_whitelist file -f {} -i file:/dev/stdin -vn -c:a pcm_f32le "
            "-f wav pipe:1",
            demuxer);
    const std::vector<std::string_view> views = split(command, ' ');
    std::vector<std::string> words(views.begin(), views.end());
    std::vector<char*> arguments(words.size() + 1);
    for (size_t i = 0; i < words.size(); ++i) arguments[i] = words[i].data();

    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, input.number(), STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, output.number(), STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, log_.number(), STDERR_FILENO);
    pid_t process = 0;
    const int error = ::posix_spawnp(&process, arguments[0], &actions, nullptr, arguments.data(), environ);
    posix_spawn_file_actions_destroy(&actions);
    if (error == ENOENT) return false;
    if (error != 0) fail("ffmpeg cannot be started: {}", std::generic_category().message(error));
    process_ = process;
    return true;
  }

  // Returns whether it succeeded.
  bool wait() {
    int status = 0;
    while (::waitpid(process_, &status, 0) < 0) {
      if (errno != EINTR) break;
    }
    process_ = 0;
    return status == 0;
  }

  [[noreturn]] void refuse_with_log() const {
    ByteStream log(log_.from_start(), "ffmpeg's messages");
    const std::string_view text = log.peek(200);
    refuse("{}: has no sound that ffmpeg can decode ({}). Check that it plays", name_,
           text.empty() ? "it gave no reason" : trim(text.substr(0, text.find('\n'))));
  }

  std::string name_;
  Descriptor log_ = Descriptor::temporary();
  pid_t process_ = 0;
  std::unique_ptr<Recording> wav_;
};

}  // namespace

std::unique_ptr<Recording> open_with_ffmpeg(const Descriptor& file, const std::string& name,
                                            const char* demuxer) {
  auto ffmpeg = std::make_unique<Ffmpeg>(name);
  return ffmpeg->start(file, demuxer) ? std::move(ffmpeg) : nullptr;
}

}  // namespace ingot::audio
