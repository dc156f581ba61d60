#include <png.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <new>

#include "base/error.h"
#include "image/codecs.h"

namespace ingot::image {
namespace {

// Some programs write it after the pixels, where libpng finds it only by decoding them.
std::string_view exif_chunk(std::string_view file) {
  constexpr size_t kSignatureBytes = 8, kFrameBytes = 12;
  for (size_t at = kSignatureBytes; at + kFrameBytes <= file.size();) {
    const size_t length = png_get_uint_32(reinterpret_cast<png_const_bytep>(&file[at]));
    if (file.substr(at + 4, 4) == "eXIf") return file.substr(at + 8, length);
    at += kFrameBytes + std::min(length, file.size());
  }
  return {};
}

// libpng reports an error by a jump, which may pass no destructor. So all that has one lives here.
class PngReader {
 public:
  explicit PngReader(std::string_view file)
      : unread_(file),
        png_(png_create_read_struct(PNG_LIBPNG_VER_STRING, this, give_up,
                                    [](png_structp, png_const_charp) {})),
        info_(png_create_info_struct(png_)),
        header_{.orientation = orientation_in(exif_chunk(file))} {}
  ~PngReader() { png_destroy_read_struct(&png_, &info_, nullptr); }
  PngReader(const PngReader&) = delete;
  PngReader& operator=(const PngReader&) = delete;

  Header read(Pixels* pixels) {
    if (info_ == nullptr) throw std::bad_alloc();
    if (setjmp(png_jmpbuf(png_)) != 0)
      refuse("{}", reason_.data());  // NOLINT(cert-err52-cpp,modernize-avoid-setjmp-longjmp)
    png_set_read_fn(png_, this, take);
    // Texts and colour profiles go unread, and so are not unpacked.
    png_set_keep_unknown_chunks(png_, PNG_HANDLE_CHUNK_NEVER, nullptr, -1);
    png_read_info(png_, info_);
    header_.size = {png_get_image_width(png_, info_), png_get_image_height(png_, info_)};
    if (pixels != nullptr) decode(*pixels);
    return header_;
  }

 private:
  static void give_up(png_structp png, png_const_charp message) {
    auto& reason = static_cast<PngReader*>(png_get_error_ptr(png))->reason_;
    std::snprintf(reason.data(), reason.size(), "%s", message);
    png_longjmp(png, 1);
  }

  static void take(png_structp png, png_bytep into, size_t count) {
    std::string_view& unread = static_cast<PngReader*>(png_get_io_ptr(png))->unread_;
    if (count > unread.size()) png_error(png, "it is cut short");
    std::copy_n(unread.begin(), count, into);
    unread.remove_prefix(count);
  }

  void decode(Pixels& pixels) {
    png_set_expand(png_);
    png_set_strip_16(png_);
    png_set_gray_to_rgb(png_);
    const int passes = png_set_interlace_handling(png_);
    png_read_update_info(png_, info_);
    const int64_t channels = png_get_channels(png_, info_);
    rows_.resize(header_.size.area() * channels);
    for (int pass = 0; pass < passes; ++pass) {
      for (int64_t y = 0; y < header_.size.height; ++y)
        png_read_row(png_, &rows_[y * header_.size.width * channels], nullptr);
    }
    if (channels == kChannels) {
      pixels.size = header_.size;
      pixels.bytes = std::move(rows_);
    } else {
      pixels = on_white(rows_.data(), header_.size);
    }
  }

  std::string_view unread_;
  std::array<char, 200> reason_{};
  png_structp png_;
  png_infop info_;
  Header header_;
  PixelBytes rows_;
};

}  // namespace

Header read_png(std::string_view file, Pixels* pixels) { return PngReader(file).read(pixels); }

}  // namespace ingot::image
