#include "cli/logits_file.h"

#include "base/error.h"
#include "base/numeric.h"

namespace ingot::cli {

LogitsFile::LogitsFile(const Path& path, int64_t tokens, int64_t vocabulary) : file_(path) {
  std::string header = str(R"({{"logits":{{"dtype":"F32","shape":[{},{}],"data_offsets":[0,{}]}}}})", tokens,
                           vocabulary, tokens * vocabulary * sizeof(float));
  const uint64_t length = round_up(std::ssize(header), sizeof(length));
  header.resize(length, ' ');
  write(std::as_bytes(std::span(&length, 1)));
  write(as_bytes(header));
}

void LogitsFile::write(Bytes bytes) {
  file_.write_at(size_, bytes);
  size_ += bytes.size();
}

}  // namespace ingot::cli
