// The ops of transformers and recurrent networks, quantization and losses.
#pragma once

#include "flopwise/ops/attention.hpp"
#include "flopwise/ops/einsum.hpp"
#include "flopwise/ops/embedding.hpp"
#include "flopwise/ops/experts.hpp"
#include "flopwise/ops/loss.hpp"
#include "flopwise/ops/quantize.hpp"
#include "flopwise/ops/recurrent.hpp"

namespace flopwise::detail {

using SequenceOps = OpList<Attention<>, Einsum, Embedding<>, RotaryEmbedding<>, Experts<>, Recurrent<>, History,
                           Quantize, Dequantize, CrossEntropy, SquaredError>;

}  // namespace flopwise::detail
