#pragma once

#include <string>
#include <string_view>

#include "image/pixels.h"

namespace ingot::image {

// More than a phone's largest photograph, of 108 million.
inline constexpr int64_t kMostPixels = 120'000'000;
inline constexpr int64_t kLongestSide = 65'535;

// A picture as its user gave it. Only its header has been read, so one that is known already costs nothing.
class Image {
 public:
  // Takes JPEG, PNG or WebP, by content. `name` is for messages. Refuses one beyond the limits.
  Image(std::string file, std::string name);
  // The same from the bytes of Pixels.
  Image(std::string_view rgb, Size size, std::string name);

  const std::string& name() const { return name_; }
  // With its size, these tell it from any other.
  std::string_view bytes() const { return bytes_; }
  // Upright, as a viewer shows it.
  Size size() const { return size_; }
  // Upright, and with white behind whatever is transparent. Refuses a damaged file.
  Pixels decode() const;

 private:
  struct Header read(Pixels* pixels) const;

  std::string bytes_;
  std::string name_;
  bool is_raw_ = false;
  Size size_;
};

}  // namespace ingot::image
