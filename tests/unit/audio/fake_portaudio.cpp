// Stands in for PortAudio. Its device plays the float32 file FAKE_MICROPHONE, which has FAKE_MICROPHONE_RATE
// samples a second, and then stays open and silent, unless FAKE_MICROPHONE_UNPLUGS is set.
#include <algorithm>
#include <cstdio>
#include <string>
#include <thread>

#include "base/file.h"
#include "base/strings.h"

// NOLINTBEGIN(readability-identifier-naming, google-runtime-int): PortAudio's own names and types
namespace {

using Callback = int (*)(const void*, void*, unsigned long, const void*, unsigned long, void*);

struct Device {
  Callback callback = nullptr;
  void* user = nullptr;
  std::thread player;

  void play() const {
    const ingot::MappedFile file(ingot::environment("FAKE_MICROPHONE").value_or(""));
    constexpr size_t kBlockBytes = 480 * sizeof(float);
    for (ingot::Bytes rest = file.bytes(); !rest.empty();) {
      const size_t size = std::min(kBlockBytes, rest.size());
      callback(rest.data(), nullptr, size / sizeof(float), nullptr, 0, user);
      rest = rest.subspan(size);
    }
    std::fputs("played\n", stderr);
  }

  int stop() {
    if (player.joinable()) player.join();
    return 0;
  }
};

Device device;

}  // namespace

extern "C" {

int Pa_Initialize() { return 0; }
int Pa_Terminate() { return device.stop(); }
const char* Pa_GetErrorText(int /*error*/) { return "Invalid sample rate"; }

int Pa_OpenDefaultStream(void** stream, int inputs, int outputs, unsigned long format, double rate,
                         unsigned long /*frames*/, Callback callback, void* user) {
  const bool is_own_rate =
      ingot::environment("FAKE_MICROPHONE_RATE") == std::to_string(static_cast<int>(rate));
  if (inputs != 1 || outputs != 0 || format != 1 || !is_own_rate) return -9997;
  device.callback = callback;
  device.user = user;
  *stream = &device;
  return 0;
}

int Pa_StartStream(void* /*stream*/) {
  device.player = std::thread([] { device.play(); });
  return 0;
}

int Pa_StopStream(void* /*stream*/) { return device.stop(); }
int Pa_IsStreamActive(void* /*stream*/) {
  if (ingot::environment("FAKE_MICROPHONE_UNPLUGS")) device.stop();
  return device.player.joinable() ? 1 : 0;
}
}
// NOLINTEND(readability-identifier-naming, google-runtime-int)
