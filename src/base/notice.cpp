#include "base/notice.h"

#include <cstdio>
#include <mutex>

namespace ingot {
namespace {

struct Sink {
  std::mutex mutex;
  std::function<void(std::string_view)> handler;
};

Sink& sink() {
  static Sink instance;
  return instance;
}

}  // namespace

void set_notice_handler(std::function<void(std::string_view)> handler) {
  const std::scoped_lock lock(sink().mutex);
  sink().handler = std::move(handler);
}

void post_notice(std::string_view text) {
  const std::scoped_lock lock(sink().mutex);
  if (sink().handler) {
    sink().handler(text);
  } else {
    std::fprintf(stderr, "%.*s\n", static_cast<int>(text.size()), text.data());
  }
}

}  // namespace ingot
