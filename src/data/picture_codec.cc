#include "data/picture_codec.h"

#if __has_include(<stb_image.h>)

#define STB_IMAGE_IMPLEMENTATION
#define STBI_NO_STDIO
#define STBI_ONLY_BMP
#define STBI_ONLY_GIF
#define STBI_ONLY_JPEG
#define STBI_ONLY_PNG
#include <stb_image.h>
#define STB_IMAGE_WRITE_IMPLEMENTATION
#define STBI_WRITE_NO_STDIO
#include <stb_image_write.h>

namespace pippin {

Tensor decode_picture(Bytes encoded) {
  const auto length = static_cast<int>(std::min<size_t>(encoded.size(), INT32_MAX));
  int width = 0;
  int height = 0;
  const std::unique_ptr<stbi_uc, void (*)(void*)> pixels(
      stbi_load_from_memory(reinterpret_cast<const stbi_uc*>(encoded.data()), length, &width,
                            &height, nullptr, 3),
      stbi_image_free);
  if (pixels == nullptr)
    fail("it is not an .npy file, nor a PNG, JPEG, BMP or GIF picture: {}", stbi_failure_reason());
  const Shape shape{1, height, width, 3};
  return Tensor::from_bytes(DType::kUInt8, shape,
                            std::as_bytes(std::span(pixels.get(), element_count(shape))));
}

std::string encode_png(const Tensor& pixels) {
  std::string encoded;
  const auto append = [](void* text, void* data, int size) {
    static_cast<std::string*>(text)->append(static_cast<const char*>(data), size);
  };
  const int done = stbi_write_png_to_func(append, &encoded, pixels.dim(2), pixels.dim(1),
                                          pixels.dim(3), pixels.bytes().data(), 0);
  refuse_unless(done != 0, "cannot encode a picture of shape {}", pixels.shape());
  return encoded;
}

}  // namespace pippin

#else

namespace pippin {

constexpr const char* kNoCodec =
    "this build has no stb, and so takes and gives images only as arrays";

Tensor decode_picture(Bytes /*encoded*/) { refuse(kNoCodec); }
std::string encode_png(const Tensor& /*pixels*/) { refuse(kNoCodec); }

}  // namespace pippin

#endif
