#include "image/image.h"

#include "base/error.h"
#include "image/codecs.h"

namespace ingot::image {
namespace {

using namespace std::string_view_literals;

struct FileFormat {
  size_t offset;
  std::string_view mark;
  std::string_view name;
  Header (*read)(std::string_view, Pixels*) = nullptr;
};

constexpr FileFormat kFileFormats[] = {{0, "\xff\xd8\xff", "JPEG", read_jpeg},
                                       {0, "\x89PNG", "PNG", read_png},
                                       {8, "WEBP", "WebP", read_webp},
                                       {0, "GIF8", "GIF"},
                                       {0, "BM", "BMP"},
                                       {0, "II*\0"sv, "TIFF"},
                                       {0, "MM\0*"sv, "TIFF"},
                                       {4, "ftypavi", "AVIF"},
                                       {4, "ftyphei", "HEIC"},
                                       {4, "ftypmif", "HEIC"},
                                       {0, "%PDF", "PDF"},
                                       {0, "<", "SVG or HTML"}};

const FileFormat& format_of(std::string_view file, const std::string& name) {
  if (file.empty()) refuse("{}: is empty. Give a JPEG, PNG or WebP image", name);
  for (const FileFormat& format : kFileFormats) {
    if (file.size() < format.offset || !file.substr(format.offset).starts_with(format.mark)) continue;
    if (format.read == nullptr)
      refuse("{}: is {}, which Ingot does not read. Save it as JPEG, PNG or WebP", name, format.name);
    return format;
  }
  refuse("{}: is no image that Ingot knows. Give a JPEG, PNG or WebP file", name);
}

Size checked_size(Size size, const std::string& name) {
  if (size.width < 1 || size.height < 1)
    refuse("{}: has {} x {} pixels. Give an image with some", name, size.width, size.height);
  if (size.width > kLongestSide || size.height > kLongestSide || size.area() > kMostPixels) {
    refuse("{}: has {} x {} pixels, and the limit is {} million, with sides of {}. Scale it down", name,
           size.width, size.height, kMostPixels / 1'000'000, kLongestSide);
  }
  return size;
}

}  // namespace

Pixels on_white(const uint8_t* rgba, Size size) {
  Pixels pixels(size);
  for (int64_t index = 0; index < size.area(); ++index, rgba += 4) {
    for (int64_t channel = 0; channel < kChannels; ++channel)
      pixels.bytes[index * kChannels + channel] =
          static_cast<uint8_t>(255 - ((255 - rgba[channel]) * rgba[3] + 127) / 255);
  }
  return pixels;
}

Image::Image(std::string file, std::string name)
    : bytes_(std::move(file)),
      name_(std::move(name)),
      size_(checked_size(upright_size(read(nullptr)), name_)) {}

Image::Image(std::string_view rgb, Size size, std::string name)
    : name_(std::move(name)), is_raw_(true), size_(checked_size(size, name_)) {
  if (std::ssize(rgb) != size.area() * kChannels)
    refuse("{}: has {} bytes for {} x {} pixels. Give three for each", name_, rgb.size(), size.width,
           size.height);
  bytes_ = rgb;
}

Header Image::read(Pixels* pixels) const {
  const FileFormat& format = format_of(bytes_, name_);
  try {
    return format.read(bytes_, pixels);
  } catch (const InputError& error) {
    refuse("{}: cannot be read as {} ({}). Save or download it again", name_, format.name, error.what());
  }
}

Pixels Image::decode() const {
  Pixels pixels;
  if (is_raw_) {
    pixels.size = size_;
    pixels.bytes.assign(bytes_.begin(), bytes_.end());
    return pixels;
  }
  const int orientation = read(&pixels).orientation;
  return upright(std::move(pixels), orientation);
}

}  // namespace ingot::image
