// image_probe FILE [WIDTH HEIGHT FILTER] writes the decoded, and perhaps resized, image as a PPM file.
#include <cstdio>

#include "base/error.h"
#include "base/file.h"
#include "image/image.h"
#include "image/resize.h"

int main(int argc, char** argv) try {
  using namespace ingot;
  if (argc != 2 && argc != 5) refuse("usage: image_probe FILE [WIDTH HEIGHT FILTER]");
  const image::Image picture(std::string(as_text(MappedFile(argv[1]).bytes())), argv[1]);
  image::Pixels pixels = picture.decode();
  INGOT_ASSERT(pixels.size == picture.size());
  if (argc == 5)
    pixels = resize(pixels, {std::stoi(argv[2]), std::stoi(argv[3])},
                    static_cast<image::Filter>(std::stoi(argv[4])));
  std::fputs(str("P6 {} {} 255\n", pixels.size.width, pixels.size.height).c_str(), stdout);
  std::fwrite(pixels.bytes.data(), 1, pixels.bytes.size(), stdout);
  return 0;
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  return dynamic_cast<const ingot::InputError*>(&error) != nullptr ? 2 : 1;
}
