// Each refuses a damaged file with its library's reason, and leaves naming the file to the caller.
#pragma once

#include <string_view>

#include "image/pixels.h"

namespace ingot::image {

struct Header {
  Size size;            // as it is stored
  int orientation = 1;  // as EXIF numbers it
};

// Without `pixels` they read only the header.
Header read_jpeg(std::string_view file, Pixels* pixels);
Header read_png(std::string_view file, Pixels* pixels);
Header read_webp(std::string_view file, Pixels* pixels);

// From EXIF data, with or without its leading mark. 1 if it has none, or is damaged.
int orientation_in(std::string_view exif);
Size upright_size(const Header& header);
Pixels upright(Pixels stored, int orientation);

// What shows of pixels with a fourth channel for opacity, on white paper.
Pixels on_white(const uint8_t* rgba, Size size);

}  // namespace ingot::image
