#include "data/picture_codec.h"

#include <cmath>

#include "base/limits.h"
#include "base/mapped_file.h"
#include "data/vips.h"

namespace pippin {
namespace {

template <class T>
using Owned = std::unique_ptr<T, void (*)(void*)>;
using Image = Owned<Vips::Image>;

/// Otherwise a file that is cut short is filled up with grey.
constexpr const char* kStrict = "fail_on=truncated";

void require_done(bool done) {
  if (done) return;
  const Owned<char> log(vips().error_buffer_copy(), vips().g_free);
  const std::string_view lines = log.get();
  fail("the picture cannot be read: {}", lines.substr(0, lines.find('\n')));
}

Image own(Vips::Image* image) {
  require_done(image != nullptr);
  return {image, vips().g_object_unref};
}

/// Operations are lazy: no pixel is decoded until the last result is written.
template <class Operation, class... Options>
Image after(Operation operation, const Image& image, Options... options) {
  Vips::Image* result = nullptr;
  operation(image.get(), &result, options..., nullptr);
  return own(result);
}

/// libvips would also render documents, and hand any other file to ImageMagick.
bool is_picture(Bytes encoded) {
  const char* found = vips().foreign_find_load_buffer(encoded.data(), encoded.size());
  const std::string_view loader = found == nullptr ? "" : found;
  const auto names = [&](const char* format) { return loader.find(format) != loader.npos; };
  if (names("Magick")) return as_text(encoded).starts_with("BM");
  return std::ranges::any_of(std::array{"Jpeg", "Png", "Webp", "Tiff", "gif", "Gif", "Heif"},
                             names);
}

Ints size_of(const Image& image) {
  return {vips().image_get_height(image.get()), vips().image_get_width(image.get())};
}

Image open_upright(Bytes encoded) {
  require(is_picture(encoded),
          "it is not an .npy file, nor a picture that libvips reads: JPEG, PNG, WebP, TIFF, GIF "
          "and, where the system's own libvips is installed, HEIC and BMP");
  const Image stored =
      own(vips().image_new_from_buffer(encoded.data(), encoded.size(), kStrict, nullptr));
  kPixelLimit.enforce(element_count(size_of(stored)));
  const int format = vips().image_get_format(stored.get());
  refuse_unless(format == Vips::kBytes || format == Vips::kShorts,
                "the picture's samples are floats, or signed or 32-bit integers, and it does not "
                "tell which value is white; save it with 8 or 16 bits, or give an .npy array");
  return after(vips().autorot, stored);
}

int bands_of(const Image& image) { return vips().image_get_bands(image.get()); }

/// The first three bands of an 8-bit image, blended by the fourth with a ground of one level.
Image blended(const Image& image, double ground) {
  const Owned<void> background(vips().array_double_new(&ground, 1), vips().area_unref);
  const Image four = after(vips().extract_band, image, 0, "n", 4);
  return after(vips().flatten, four, "background", background.get(), "max_alpha", 255.0);
}

/// Three bands of 8 bits. python/pippin/_pictures.py gives Pillow's images the same pixels.
Image as_rgb(const Image& image) {
  if (vips().image_get_interpretation(image.get()) == Vips::kCmyk) {
    // Red is (1 - C)(1 - K), as in Pillow and OpenCV, with which models are trained.
    return blended(after(vips().invert, after(vips().msb, image)), /*ground=*/0);
  }
  Image colour = after(vips().colourspace, image, Vips::kSrgb);
  return bands_of(colour) > 3 ? blended(colour, /*ground=*/255) : std::move(colour);
}

Image open_near(Bytes encoded, const Ints& least) {
  const Image whole = open_upright(encoded);
  const Ints size = size_of(whole);
  const double scale = std::max(static_cast<double>(least[0]) / static_cast<double>(size[0]),
                                static_cast<double>(least[1]) / static_cast<double>(size[1]));
  if (scale > 0.5) return as_rgb(whole);
  const auto scaled = [&](int axis) { return static_cast<int>(std::ceil(scale * size[axis])); };
  // A thumbnail spares the decoder work, but has its own ways with transparency, ink and 16 bits.
  const bool is_plain = vips().image_get_format(whole.get()) == Vips::kBytes &&
                        (bands_of(whole) == 1 || bands_of(whole) == 3);
  if (!is_plain) {
    const auto factor = [&](int axis) { return scaled(axis) / static_cast<double>(size[axis]); };
    return after(vips().resize, as_rgb(whole), factor(1), "vscale", factor(0));
  }
  Vips::Image* shrunk = nullptr;
  vips().thumbnail_buffer(encoded.data(), encoded.size(), &shrunk, scaled(1), "height", scaled(0),
                          "option_string", kStrict, nullptr);
  return as_rgb(own(shrunk));
}

}  // namespace

Ints picture_size(Bytes encoded) { return size_of(open_upright(encoded)); }

Tensor decode_picture(Bytes encoded, const Ints& least) {
  const Image rgb = open_near(encoded, least);
  size_t length = 0;
  const Owned<void> pixels(vips().image_write_to_memory(rgb.get(), &length), vips().g_free);
  require_done(pixels != nullptr);
  const Ints size = size_of(rgb);
  return Tensor::from_bytes(DType::kUInt8, {1, size[0], size[1], 3},
                            {static_cast<const std::byte*>(pixels.get()), length});
}

Tensor render_text(const std::string& text, int64_t height) {
  std::string markup;
  for (const char c : text) {
    const bool is_markup = c == '&' || c == '<' || c == '>';
    markup += is_markup ? fmt::format("&#{};", static_cast<int>(c)) : std::string(1, c);
  }
  const std::string font = fmt::format("sans {}", height);
  Vips::Image* made = nullptr;
  if (vips().text == nullptr ||
      vips().text(&made, markup.c_str(), "font", font.c_str(), nullptr) != 0) {
    vips().g_free(vips().error_buffer_copy());  // That clears the log.
    return {};
  }
  const Image ink = own(made);
  size_t length = 0;
  const Owned<void> pixels(vips().image_write_to_memory(ink.get(), &length), vips().g_free);
  require_done(pixels != nullptr);
  return Tensor::from_bytes(DType::kUInt8, size_of(ink),
                            {static_cast<const std::byte*>(pixels.get()), length});
}

std::string encode_png(const Tensor& pixels) {
  const Image image =
      own(vips().image_new_from_memory(pixels.bytes().data(), pixels.bytes().size(), pixels.dim(2),
                                       pixels.dim(1), pixels.dim(3), Vips::kBytes));
  void* data = nullptr;
  size_t length = 0;
  refuse_unless(vips().pngsave_buffer(image.get(), &data, &length, nullptr) == 0,
                "cannot encode a picture of shape {}", pixels.shape());
  const Owned<void> encoded(data, vips().g_free);
  return {static_cast<const char*>(data), length};
}

}  // namespace pippin
