#include "audio/process.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <system_error>

#include "base/error.h"
#include "base/strings.h"

extern char** environ;  // NOLINT(readability-redundant-declaration): macOS has it in no header

namespace ingot::audio {
namespace {

// A child that got the writing end of another's pipe would keep that from ever ending, and one that got a
// socket of the program around Ingot would keep it open.
#ifdef __APPLE__
constexpr int kInheritNothing = POSIX_SPAWN_CLOEXEC_DEFAULT;
int make_pipe(int* ends) { return ::pipe(ends); }
std::vector<int> inheritable_descriptors() { return {}; }
#else
constexpr int kInheritNothing = 0;
int make_pipe(int* ends) { return ::pipe2(ends, O_CLOEXEC); }
std::vector<int> inheritable_descriptors() {
  std::vector<int> numbers;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd", ignored)) {
    const auto number = static_cast<int>(parse_integer(entry.path().filename().string()).value_or(0));
    if (number > STDERR_FILENO && ::fcntl(number, F_GETFD) == 0) numbers.push_back(number);
  }
  return numbers;
}
#endif

}  // namespace

std::unique_ptr<Process> Process::start(std::vector<std::string> command, const Descriptor& input) {
  std::vector<char*> arguments(command.size() + 1);
  for (size_t i = 0; i < command.size(); ++i) arguments[i] = command[i].data();
  std::array ends = {-1, -1};
  if (make_pipe(ends.data()) != 0) fail("no pipe can be made: {}", std::generic_category().message(errno));
  Descriptor output(ends[0]);
  const Descriptor childs_output(ends[1]);
  Descriptor log = Descriptor::temporary();
  const std::vector<int> others = inheritable_descriptors();

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, input.number(), STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, childs_output.number(), STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, log.number(), STDERR_FILENO);
  for (const int number : others) posix_spawn_file_actions_addclose(&actions, number);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t none;
  sigemptyset(&none);
  posix_spawnattr_setsigmask(&attributes, &none);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK | kInheritNothing);
  pid_t id = 0;
  const int error = ::posix_spawnp(&id, arguments[0], &actions, &attributes, arguments.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (error == ENOENT) return nullptr;
  if (error != 0) fail("{} cannot be started: {}", command[0], std::generic_category().message(error));
  return std::make_unique<Process>(id, std::move(output), std::move(log));
}

Process::~Process() {
  if (id_ != 0) ::kill(-id_, SIGKILL);
  wait();
}

std::optional<int> Process::wait() {
  while (id_ != 0 && ::waitpid(id_, &status_, 0) < 0) {
    if (errno != EINTR) break;
  }
  id_ = 0;
  return WIFEXITED(status_) ? std::optional<int>(WEXITSTATUS(status_)) : std::nullopt;
}

}  // namespace ingot::audio
