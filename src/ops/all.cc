#include "ops/all.h"

#include <array>

#include "ops/bits.h"
#include "ops/classical.h"
#include "ops/control.h"
#include "ops/conv.h"
#include "ops/custom.h"
#include "ops/detection.h"
#include "ops/elementwise.h"
#include "ops/formulas.h"
#include "ops/image.h"
#include "ops/index.h"
#include "ops/linear.h"
#include "ops/linear_attention.h"
#include "ops/norm.h"
#include "ops/opaque.h"
#include "ops/palette.h"
#include "ops/quantize.h"
#include "ops/random.h"
#include "ops/recurrent.h"
#include "ops/reduce.h"
#include "ops/sequence.h"
#include "ops/shape.h"
#include "ops/sizes.h"
#include "ops/text.h"
#include "ops/transformer.h"

namespace pippin {
namespace {

template <class... Ops>
constexpr std::array<const OpInfo*, sizeof...(Ops)> kInfos{&kOpInfo<Ops>...};

}  // namespace

std::span<const OpInfo* const> all_ops() {
  return kInfos<Const, Opaque, CustomLayer,                                      // any
                TreeEnsemble, LinearModel, Svm, CouplePairs, Lookup,             // classical
                OneHotEncode, Impute, Normalise, MapColumn, Vectorise, ZipMap,   // classical
                If, While, Assume,                                               // control
                Conv, ConvTranspose, Pool,                                       // conv
                NonMaxSuppression, RoiAlign,                                     // detection
                Unary, Activation, PRelu, Binary, Select, Cast,                  // elementwise
                Resize, GridSample, DepthToSpace, SpaceToDepth, ChannelShuffle,  // image
                Gather, GatherElements, GatherNd, ScatterElements, ScatterNd,    // index
                TopK, NonZero, UniqueRows,                                       // index
                MatMul, Linear,                                                  // linear
                Softmax, LayerNorm, InstanceNorm, BatchNorm, Lrn,                // norm
                Quantize, Dequantize,                                            // quantize
                Log1p,                                                           // formulas
                BitCast,                                                         // bits
                Palette,                                                         // palette
                Random,                                                          // random
                RmsNorm, Attention, Rotary, ExtendCache, SliceUpdate,            // transformer
                LinearAttention,                                                 // linear_attention
                Recurrent,                                                       // recurrent
                Reduce, ArgReduce, CumSum,                                       // reduce
                MakeSequence, SequenceOp, OptionalOp,                            // sequence
                Reshape, Squeeze, Unsqueeze, Transpose, Concat, Split, Slice,    // shape
                Expand, Tile, Pad,                                               // shape
                ShapeOf, Range,                                                  // sizes
                JoinText, SplitText, MatchText, ChangeCase>;                     // text
}

}  // namespace pippin
