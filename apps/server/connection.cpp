#include "server/connection.h"

#include <poll.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

namespace ingot::server {
namespace {

constexpr size_t kLongestHead = 65536;
// A socket is reported writable only once much of its buffer is free, so a write is tried again this often.
constexpr int kPollMilliseconds = 200;
// A connection may hold an upload's file, and a decoder's pipe and log.
constexpr rlim_t kFilesPerConnection = 4;

size_t make_room_for(int64_t connections) {
  const rlim_t wanted = connections * kFilesPerConnection;
  rlimit files{};
  ::getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = std::max(files.rlim_cur, std::min(wanted, files.rlim_max));
  ::setrlimit(RLIMIT_NOFILE, &files);
  ::getrlimit(RLIMIT_NOFILE, &files);
  return std::min<rlim_t>(connections, files.rlim_cur / 2);
}

bool would_block() { return errno == EAGAIN || errno == EINTR; }

void earn(std::chrono::steady_clock::duration& lag, int64_t bytes) {
  lag -= std::min<std::chrono::steady_clock::duration>(
      lag, std::chrono::microseconds(bytes * 1'000'000 / Connection::kLeastBytesPerSecond));
}

}  // namespace

Connections::Connections(int64_t most, std::chrono::seconds timeout)
    : most_(make_room_for(most)), timeout_(timeout) {}

Connection::Connection(Connections& all, int socket) : all_(all), socket_(socket) {
  const std::lock_guard lock(all_.mutex_);
  all_.open_.push_back(this);
  if (all_.open_.size() <= all_.most_) return;
  const auto slowest = std::ranges::min_element(
      all_.open_, {}, [](const Connection* each) { return each->lagging_since_.load(); });
  ::shutdown((*slowest)->socket_, SHUT_RDWR);
  all_.open_.erase(slowest);
}

Connection::~Connection() {
  {
    const std::lock_guard lock(all_.mutex_);
    all_.open_.remove(this);
  }
  ::shutdown(socket_, SHUT_RDWR);
  ::close(socket_);
}

bool Connection::await_request() {
  read_lag_ = write_lag_ = {};
  head_bytes_ = 0;
  is_in_head_ = true;
  if (has_failed() || all_.stopping_ || (unread_.empty() && !fill(true))) return false;
  read_lag_ = {};
  return true;
}

void Connection::end_head() {
  is_in_head_ = false;
  read_lag_ = {};
}

std::string_view Connection::read(size_t most) {
  read_failed_ = read_failed_ || (is_in_head_ && head_bytes_ > kLongestHead);
  if (read_failed_ || (unread_.empty() && !fill(false))) return {};
  const std::string_view bytes = unread_.substr(0, most);
  unread_.remove_prefix(bytes.size());
  is_in_head_ ? void(head_bytes_ += bytes.size()) : earn(read_lag_, std::ssize(bytes));
  return bytes;
}

bool Connection::fill(bool is_idle) {
  ssize_t count = 0;
  do {
    count = ::recv(socket_, buffer_.data(), buffer_.size(), MSG_DONTWAIT);
  } while (count < 0 && would_block() && wait_for(POLLIN, read_lag_, is_idle));
  lagging_since_ = Clock::time_point::max();
  read_failed_ = count <= 0;
  unread_ = {buffer_.data(), read_failed_ ? 0 : static_cast<size_t>(count)};
  return !read_failed_;
}

bool Connection::write(std::string_view bytes) {
  while (!bytes.empty() && !write_failed_) {
    const ssize_t count = ::send(socket_, bytes.data(), bytes.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
    if (count < 0) {
      write_failed_ = !would_block() || !wait_for(POLLOUT, write_lag_, false);
      continue;
    }
    bytes.remove_prefix(count);
    earn(write_lag_, count);
  }
  lagging_since_ = Clock::time_point::max();
  return !write_failed_;
}

// False if there is no point in trying again.
bool Connection::wait_for(short event, Clock::duration& lag, bool is_idle) {
  if (lag >= all_.timeout_ || (is_idle && all_.stopping_)) return false;
  const Clock::time_point since = Clock::now() - lag;
  lagging_since_ = since;
  pollfd request{.fd = socket_, .events = event};
  ::poll(&request, 1, kPollMilliseconds);
  lag = Clock::now() - since;
  return true;
}

}  // namespace ingot::server
