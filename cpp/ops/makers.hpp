// The constructor of each operation; its class stays private to its file.
#pragma once

#include "ops/op.hpp"

namespace ranvier {

using Maker = OpPointer(const Settings&, const Shapes&);

Maker make_activation, make_arithmetic, make_average_pool, make_batch_norm, make_concatenate, make_convolution,
    make_dense, make_dropout, make_embedding, make_global_average_pool, make_global_max_pool, make_global_std_pool,
    make_gru, make_layer_norm, make_lstm, make_max_pool, make_repeat, make_reshape, make_rnn, make_slice,
    make_transpose, make_up_sample;

}  // namespace ranvier
