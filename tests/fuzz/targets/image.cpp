// What Ingot does around the libraries that decode pictures: headers, EXIF, transparency and resizing.
#include "image/image.h"

#include "image/resize.h"
#include "targets/targets.h"

namespace ingot::fuzz {

void try_image(std::string_view file) {
  constexpr int64_t kMostPixelsWorthTheTime = 1 << 20;
  const image::Image picture(std::string(file), "the picture");
  if (picture.size().width * picture.size().height <= kMostPixelsWorthTheTime)
    image::resize(picture.decode(), {13, 7}, image::Filter::kLanczos);
}

}  // namespace ingot::fuzz
