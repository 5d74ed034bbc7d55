#include "report/samples.h"

#include <openssl/evp.h>

#include <filesystem>

#include "base/lists.h"
#include "data/picture_codec.h"
#include "data/pictures.h"
#include "report/html.h"
#include "verification/judge/probabilities.h"

namespace pippin {
namespace {

constexpr int64_t kThumbnail = 192;
constexpr int64_t kShownLabels = 3;
constexpr int64_t kShownBoxes = 20;

/// `pixels` are uint8 [1, height, width, channels].
std::string data_url(const Tensor& pixels) {
  const std::string png = encode_png(pixels);
  std::string base64(4 * ((png.size() + 2) / 3) + 1, '\0');
  base64.resize(EVP_EncodeBlock(reinterpret_cast<unsigned char*>(base64.data()),
                                reinterpret_cast<const unsigned char*>(png.data()),
                                static_cast<int>(png.size())));
  return "data:image/png;base64," + base64;
}

/// A thumbnail of any tensor that holds a picture, with its values stretched from black to white.
Tensor thumbnail_of(const Tensor& tensor) {
  Shape sizes = without_ones(tensor.shape());
  if (sizes.size() == 2) sizes.push_back(1);
  const bool is_last = sizes.size() == 3 && sizes[2] <= 4;
  if (sizes.size() != 3 || (!is_last && sizes[0] != 3) || !is_number(tensor.dtype())) return {};
  const Ints order = is_last ? Ints{0, 1, 2} : Ints{1, 2, 0};
  const Ints strides = pick(strides_of(sizes), order);
  sizes = pick(sizes, order);
  const std::vector<float> values = tensor.to_vector<float>();
  const auto [black, white] = std::ranges::minmax(values);
  const int64_t channels = sizes[2] >= 3 ? 3 : 1;
  Tensor pixels(DType::kUInt8, {1, kThumbnail, kThumbnail, channels});
  for (int64_t i = 0; i < pixels.size(); ++i) {
    const int64_t y = i / channels / kThumbnail * sizes[0] / kThumbnail;
    const int64_t x = i / channels % kThumbnail * sizes[1] / kThumbnail;
    const float share =
        (values[y * strides[0] + x * strides[1] + i % channels * strides[2]] - black) /
        (white - black);
    pixels.mutable_data<uint8_t>()[i] =
        share > 0 ? static_cast<uint8_t>(255 * std::min(share, 1.0F)) : 0;
  }
  return pixels;
}

/// Of the sample's picture. Absent if it has none.
Tensor picture_in(const Arrays& inputs, const Signature& signature) {
  const Port square{.type = {DType::kUInt8, {1, 3, kThumbnail, kThumbnail}},
                    .role = Port::Role::kRgbImage};
  for (const Array& input : inputs) {
    if (input.is_picture) return thumbnail_of(fit_picture(input.tensor, square));
    const auto port = std::ranges::find(signature.inputs, input.name, &Port::name_in_source);
    if (port != signature.inputs.end() && port->means(Meaning::kImage))
      return thumbnail_of(input.tensor);
  }
  return {};
}

std::string image(const Tensor& pixels, const std::string& overlay = {}) {
  return fmt::format(
      R"(<svg class="picture" viewBox="0 0 1 1" role="img"><image width="1" height="1" href="{}"/>{}</svg>)",
      data_url(pixels), overlay);
}

/// The index of each pixel's best class, for a mask of several.
Tensor regions_of(const Tensor& mask, const Port& port) {
  const Tensor probabilities =
      Predictions::of(mask, mask, {.info = port.info, .holds_probabilities = true}).want;
  if (probabilities.dim(1) == 1) return mask;
  Shape sides = without_ones(mask.shape());
  sides.erase(std::ranges::find(sides, probabilities.dim(1)));
  std::vector<float> best;
  for (const float* row = probabilities.data<float>(); std::ssize(best) < probabilities.dim(0);
       row += probabilities.dim(1))
    best.push_back(static_cast<float>(std::max_element(row, row + probabilities.dim(1)) - row));
  return Tensor::of(sides, best);
}

std::string best_labels(const Tensor& scores, const Port& port, const Tensor& labels) {
  const std::vector<double> shares =
      Predictions::of(scores, scores, {.info = port.info, .holds_probabilities = true})
          .want.to_doubles();
  Ints order = iota(0, std::ssize(shares));
  std::ranges::stable_sort(order, std::greater(),
                           [&](int64_t i) { return std::isnan(shares[i]) ? 0 : shares[i]; });
  std::string list;
  for (const int64_t i : sublist(order, 0, std::min<int64_t>(kShownLabels, std::ssize(order)))) {
    const bool is_named = labels.size() == scores.size() && labels.dtype() == DType::kString;
    const int64_t number = labels.size() == scores.size() && !is_named ? labels.to_ints()[i] : i;
    list += html::element("li",
                          fmt::format("{:.3f} {}", shares[i],
                                      is_named ? labels.to_strings()[i] : std::to_string(number)));
  }
  return "<ol>" + list + "</ol>";
}

/// Boxes are corners, or for Vision a centre and a size; in fractions, or in the input's pixels.
std::string boxes_on(const Tensor& boxes, const Signature& signature, bool are_centred) {
  std::vector<double> numbers = boxes.to_doubles();
  const auto picture = std::ranges::find_if(
      signature.inputs, [](const Port& port) { return port.means(Meaning::kImage); });
  if (numbers.empty() || picture == signature.inputs.end()) return {};
  Dims sides = picture->type.shape();
  std::erase_if(sides, [](const Dim& size) { return size.highest() <= 4; });
  const int64_t width = boxes.shape().back();
  std::string svg;
  for (int64_t row = 0; row < std::min(boxes.size() / width, kShownBoxes); ++row) {
    double* box = &numbers[row * width];
    const bool is_in_pixels = sides.size() == 2 && *std::max_element(box, box + 4) > 2;
    for (int i = 0; i < 4 && is_in_pixels; ++i)
      box[i] /= static_cast<double>(sides[1 - i % 2].highest());
    const double left = are_centred ? box[0] - box[2] / 2 : box[0];
    const double top = are_centred ? box[1] - box[3] / 2 : box[1];
    svg +=
        fmt::format(R"(<rect class="box" x="{:.3f}" y="{:.3f}" width="{:.3f}" height="{:.3f}"/>)",
                    left, top, std::abs(are_centred ? box[2] : box[2] - left),
                    std::abs(are_centred ? box[3] : box[3] - top));
  }
  return svg;
}

/// What one model made of the sample.
std::string result_cell(const OutputValues& values, const OutputValues& named,
                        const Tensor& picture, const Signature& signature) {
  std::string cell;
  for (size_t i = 0; i < values.size(); ++i) {
    const auto port = std::ranges::find(signature.outputs, named[i].name, &Port::name);
    if (port == signature.outputs.end() || !is_number(values[i].tensor.dtype()) ||
        values[i].tensor.size() == 0)
      continue;
    const Tensor reals = values[i].tensor.cast(DType::kFloat32);
    const bool is_map =
        port->means(Meaning::kMask) || port->means(Meaning::kImage) || port->means(Meaning::kDepth);
    const Tensor map =
        is_map ? thumbnail_of(port->means(Meaning::kMask) ? regions_of(reals, *port) : reals)
               : Tensor();
    if (map) cell += image(map);
    if (port->means(Meaning::kScores) && without_ones(reals.shape()).size() == 1)
      cell += best_labels(reals, *port, signature.labels ? signature.labels : port->info.labels);
    if (port->means(Meaning::kBoxes) && picture && reals.rank() >= 2 && reals.shape().back() >= 4)
      cell += image(picture, boxes_on(reals, signature,
                                      /*are_centred=*/port->info.origin == Origin::kSource));
  }
  return "<td>" + cell + "</td>";
}

}  // namespace

std::string worst_samples(const Verification& verification, const Signature& signature,
                          const std::vector<std::string>& names) {
  if (verification.shown.empty()) return {};
  std::string page = html::element("h2", "The worst samples") +
                     "<table><tr><th>Sample</th><th>Source</th><th>Converted</th></tr>\n";
  for (const ShownRun& run : verification.shown) {
    const InputTrial& trial = verification.trials[run.trial];
    const size_t sample = trial.sample.value();
    const std::string name = sample < names.size()
                                 ? std::filesystem::path(names[sample]).filename().string()
                                 : fmt::format("sample {}", sample + 1);
    const OutputCheck& worst =
        *std::ranges::max_element(trial.outputs, {}, &OutputCheck::importance);
    const bool fails = trial.strain() > 1;
    const Tensor picture = picture_in(run.inputs, signature);
    page += fmt::format("<tr{}><td>", fails ? R"( class="failed")" : "") +
            html::element("b", name + (fails ? " misses the bar" : ""));
    if (trial.kind == InputTrial::Kind::kFitted)
      page += html::element("p", "The weights were fitted to it.");
    page +=
        html::element("p", to_string(worst.deciding())) + (picture ? image(picture) : "") + "</td>";
    page += result_cell(run.want, run.got, picture, signature) +
            result_cell(run.got, run.got, picture, signature) + "</tr>\n";
  }
  return page + "</table>\n";
}

}  // namespace pippin
