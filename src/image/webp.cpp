#include <webp/demux.h>

#include <memory>

#include "base/error.h"
#include "image/codecs.h"

namespace ingot::image {

Header read_webp(std::string_view file, Pixels* pixels) {
  const WebPData data{reinterpret_cast<const uint8_t*>(file.data()), file.size()};
  const std::unique_ptr<WebPDemuxer, void (*)(WebPDemuxer*)> parts(WebPDemux(&data), WebPDemuxDelete);
  if (!parts) refuse("it is malformed or cut short");
  Header header{
      {WebPDemuxGetI(parts.get(), WEBP_FF_CANVAS_WIDTH), WebPDemuxGetI(parts.get(), WEBP_FF_CANVAS_HEIGHT)}};
  if (WebPChunkIterator exif; WebPDemuxGetChunk(parts.get(), "EXIF", 1, &exif) != 0) {
    header.orientation = orientation_in({reinterpret_cast<const char*>(exif.chunk.bytes), exif.chunk.size});
    WebPDemuxReleaseChunkIterator(&exif);
  }
  if (pixels == nullptr) return header;

  // To this decoder a still image is an animation of one frame, and of any other it gives the first.
  const std::unique_ptr<WebPAnimDecoder, void (*)(WebPAnimDecoder*)> decoder(
      WebPAnimDecoderNew(&data, nullptr), WebPAnimDecoderDelete);
  uint8_t* rgba = nullptr;
  int time = 0;
  if (!decoder || WebPAnimDecoderGetNext(decoder.get(), &rgba, &time) == 0)
    refuse("its pixels cannot be decoded");
  *pixels = on_white(rgba, header.size);
  return header;
}

}  // namespace ingot::image
