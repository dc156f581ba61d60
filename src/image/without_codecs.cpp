// Takes the place of jpeg.cpp, png.cpp and webp.cpp when INGOT_IMAGE_CODECS is off.
#include "base/error.h"
#include "image/codecs.h"

namespace ingot::image {

Header read_jpeg(std::string_view /*file*/, Pixels* /*pixels*/) {
  refuse("this build of Ingot takes images only as pixels in memory, since INGOT_IMAGE_CODECS was off");
}
Header read_png(std::string_view file, Pixels* pixels) { return read_jpeg(file, pixels); }
Header read_webp(std::string_view file, Pixels* pixels) { return read_jpeg(file, pixels); }

}  // namespace ingot::image
