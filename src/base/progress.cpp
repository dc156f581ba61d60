#include "base/progress.h"

#include <algorithm>
#include <cstdio>

#include "base/notice.h"
#include "base/strings.h"
#include "os/terminal.h"

namespace ingot {
namespace {

constexpr std::chrono::milliseconds kRedrawInterval{100};
constexpr size_t kBarCells = 20;
constexpr int kUsualColumns = 80;

}  // namespace

Progress::Progress(std::string label, uint64_t total, Unit unit)
    : label_(std::move(label)),
      total_(total),
      unit_(unit),
      on_terminal_(os::is_terminal(os::Stream::kError) && environment("TERM") != "dumb") {
  if (on_terminal_) {
    draw(started_);
  } else {
    notice("{} ({})", label_, unit_(total_));
  }
}

Progress::~Progress() {
  if (on_terminal_) std::fputc('\n', stderr);
}

void Progress::advance(uint64_t amount) {
  if (!on_terminal_) return;
  const std::scoped_lock lock(mutex_);
  const bool was_finished = done_ == total_;
  done_ += std::min(amount, total_ - done_);
  const auto now = Clock::now();
  if (!was_finished && (done_ == total_ || now - drawn_ >= kRedrawInterval)) draw(now);
}

void Progress::interject(const std::function<void()>& write) {
  const std::scoped_lock lock(mutex_);
  if (on_terminal_) std::fputs("\r\x1b[K", stderr);
  write();
  if (on_terminal_) draw(Clock::now());
}

void Progress::draw(Clock::time_point now) {
  drawn_ = now;
  const size_t filled = total_ == 0 ? kBarCells : done_ * kBarCells / total_;
  const double seconds = std::chrono::duration<double>(now - started_).count();
  const auto rate = static_cast<uint64_t>(seconds > 0 ? static_cast<double>(done_) / seconds : 0);
  const std::string figures = str(" [{:<{}}] {:>8} of {}, {:>8}/s", std::string(filled, '='), kBarCells,
                                  unit_(done_), unit_(total_), unit_(rate));
  // A line that wraps cannot be drawn over, so the label gives way first.
  const int columns = os::terminal_columns(os::Stream::kError);
  const size_t width = (columns > 0 ? columns : kUsualColumns) - 1;
  const std::string line = label_.substr(0, width - std::min(width, figures.size())) + figures;
  std::fprintf(stderr, "\r%.*s\x1b[K", static_cast<int>(width), line.c_str());
}

}  // namespace ingot
