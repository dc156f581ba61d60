#include "server/upload.h"

#include <unistd.h>

#include <system_error>

#include "audio/recording.h"
#include "text/tokenizer/base64.h"

namespace ingot::server {

std::unique_ptr<audio::Source> open_audio(std::string_view bytes, const std::string& name) {
  // The decoders seek, and one of them is another process.
  const audio::Descriptor file = audio::Descriptor::temporary();
  while (!bytes.empty()) {
    const ssize_t written = ::write(file.number(), bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR)
      fail("the upload cannot be stored: {}", std::generic_category().message(errno));
    if (written > 0) bytes.remove_prefix(written);
  }
  return audio::to_source(audio::open_recording({file.from_start(), name}, false), name);
}

std::unique_ptr<audio::Source> open_base64_audio(std::string_view text, const std::string& name) {
  std::string digits(text);
  std::erase_if(digits, [](char c) { return c == '\n' || c == '\r'; });
  std::string bytes;
  try {
    bytes = from_base64(digits);
  } catch (const InputError& error) {
    refuse("{}: {}. Send the file's bytes, not its name or address", name, error.what());
  }
  return open_audio(bytes, name);
}

}  // namespace ingot::server
