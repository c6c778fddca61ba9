// Views, and ops that only copy elements.
#pragma once

#include <algorithm>
#include <utility>

#include "flopwise/import/lower/array_steps.hpp"
#include "flopwise/import/torch/call.hpp"

namespace flopwise::detail::aten {

/// The same elements in new memory.
inline Value copy_of(const Value& x) {
  return x.lowering().apply(x.rank() == 0 ? AnyOp(Cast{x.type()}) : Permute(axes_of(x, first_axes(x.rank()))), {x});
}

/// For the ops whose order of elements is not followed.
inline void lower_rearranging(Call& call) {
  const Values sources = call.operands();
  for (std::size_t place = 0; place < call.result_count(); ++place)
    if (call.gives(place))
      call.result(sources.empty() ? unforeseen(call.lowering(), call.shape(place), call.type(place))
                                  : rearranged(sources, call.shape(place)),
                  place);
}

/// For the ops that only ask about a tensor, check something or keep the books.
inline void lower_nothing(Call& /*call*/) {}

inline void lower_same(Call& call) { call.result(call.tensor()); }

inline void lower_reshape(Call& call) {
  if (!call.is_tensor(0) || call.traced(0).type != call.type()) return lower_rearranging(call);
  call.result(viewed(call.tensor(), call.shape()));
}

inline void lower_expand(Call& call) { call.result(expand(call.tensor(), call.shape())); }

inline void permute_to(Call& call, const Dims& order) {
  if (order == Dims{1, 0} && call.put_off_transpose()) return;
  call.result(permute(call.tensor(), order));
}

inline void swap_axes(Call& call, Dim first, Dim second) {
  Dims order = first_axes(call.rank());
  if (order.size() > 1) std::swap(order[normal_axis(first, order.size())], order[normal_axis(second, order.size())]);
  permute_to(call, order);
}
inline void lower_transpose(Call& call) { swap_axes(call, call.integer(1), call.integer(2)); }
inline void lower_transpose_last(Call& call) { swap_axes(call, -2, -1); }

inline void lower_reverse_axes(Call& call) {
  Dims order = first_axes(call.rank());
  std::ranges::reverse(order);
  permute_to(call, order);
}

inline void lower_permute(Call& call) {
  Dims order = call.integers(1);
  for (Dim& axis : order) axis = static_cast<Dim>(normal_axis(axis, call.rank()));
  permute_to(call, order);
}

inline void lower_move_axes(Call& call) {
  const Dims sources = call.integers(1), places = call.integers(2);
  Dims order(call.rank(), -1);
  for (std::size_t i = 0; i < sources.size() && !order.empty(); ++i)
    order[normal_axis(places.at(i), order.size())] = static_cast<Dim>(normal_axis(sources[i], order.size()));
  Dim next = 0;
  for (Dim& axis : order) {
    while (std::ranges::count(order, next) > 0) ++next;
    if (axis < 0) axis = next;
  }
  permute_to(call, order);
}

/// `count` positions from `start` on, which may count from the end. No count depends on where they lie, so a start
/// that varies is taken at its sample. The result has the traced `shape`.
inline Value cut(const Value& x, Dim axis, Length start, Dim step, const Lengths& shape) {
  const std::size_t at = normal_axis(axis, x.rank());
  if (identical(x.lengths(), shape)) return x;
  const Dim size = x.length(axis).sample(), count = shape.at(at).sample();
  const Dim first = std::clamp<Dim>(start.sample() < 0 ? plus(start.sample(), size) : start.sample(), 0, size);
  const Dim stop = count == 0 ? first : plus(first, plus(product(count - 1, step), 1));
  return x.lowering().apply_sized(Slice<>().also(static_cast<int>(at), first, stop, step), {x},
                                  [&] { return shape; })[0];
}

inline void lower_slice(Call& call) {
  if (call.is_tensor("start")) return lower_rearranging(call);
  call.result(cut(call.tensor(), call.integer("dim"), call.length("start"), call.integer("step", 1), call.shape()));
}

inline Value selected(const Value& x, Dim axis, Length index) {
  Lengths shape = x.lengths();
  shape[normal_axis(axis, x.rank())] = 1;
  return squeeze(cut(x, axis, index, 1, shape), {axis});
}

inline void lower_select(Call& call) {
  call.result(selected(call.tensor(), call.integer("dim"), call.length("index")));
}

/// The parts follow each other, and have the traced sizes.
inline void lower_split(Call& call) {
  const Value x = call.tensor();
  const Dim axis = call.named("hsplit") ? Dim{x.rank() > 1} : call.named("dsplit") ? 2 : call.integer("dim");
  Length start = 0;
  for (std::size_t place = 0; place < call.result_count(); ++place) {
    if (call.needs(place)) call.result(cut(x, axis, start, 1, call.shape(place)), place);
    start += call.shape(place).at(normal_axis(axis, x.rank()));
  }
}

inline void lower_unbind(Call& call) {
  const Value x = call.tensor();
  for (std::size_t place = 0; place < call.result_count(); ++place)
    if (call.needs(place)) call.result(selected(x, call.integer("dim"), place), place);
}

inline void lower_meshgrid(Call& call) {
  const Values lists = call.tensors(0);
  const bool swapped = call.text("indexing") == "xy" && lists.size() > 1;
  for (std::size_t i = 0; i < lists.size(); ++i) {
    const auto axis = static_cast<Dim>(swapped && i < 2 ? 1 - i : i);
    call.result(expand(along_axis(lists[i], axis, lists.size()), call.shape(i)), i);
  }
}

inline void lower_broadcast_all(Call& call) {
  const Values given = call.tensors(0);
  for (std::size_t i = 0; i < given.size(); ++i) call.result(expand(given[i], call.shape(i)), i);
}

/// It depends on what it overwrites only through the memory that it shares.
inline void lower_copy(Call& call) {
  const Value source = call.operand(1);
  const bool same_shape = source.lengths().samples() == call.shape().samples();
  call.result(same_shape ? copy_of(source) : expand(source, call.shape()));
}

/// An empty list may be joined with anything.
inline Values joined_parts(const Call& call) {
  Values parts;
  for (const Value& part : call.tensors(0))
    if (!identical(part.element_length(), 0)) parts.push_back(cast(part, call.type()));
  return parts;
}
inline void lower_cat(Call& call) { call.result(concat(joined_parts(call), call.integer("dim"))); }
inline void lower_stack(Call& call) { call.result(stack(joined_parts(call), call.integer("dim"))); }

inline void lower_repeat(Call& call) {
  const Value x = call.tensor();
  Lengths repeats = call.lengths(1);
  repeats.insert(repeats.begin(), call.rank() - std::min(repeats.size(), call.rank()), 1);
  call.result(tile(viewed(x, chained({Lengths(call.rank() - x.rank(), 1), x.lengths()})), repeats));
}

inline void lower_repeat_interleave(Call& call) {
  if (!call.has("repeats") || call.is_tensor("repeats")) return lower_rearranging(call);
  const Value x = call.has("dim") ? call.tensor() : flat(call.tensor());
  const std::size_t next = normal_axis(call.integer("dim"), x.rank()) + 1;
  const Lengths sizes = x.lengths(), sides{sizes.part(0, next).elements(), 1, sizes.part(next).elements()};
  call.result(reshape(expand(reshape(x, sides), {sides[0], call.length("repeats"), sides[2]}), call.shape()));
}

inline void lower_roll(Call& call) {
  const Dims axes = call.integers("dims");
  const Value x = call.tensor();
  call.result(axes.empty() ? roll(flat(x), {0}, call.lengths("shifts")) : roll(x, axes, call.lengths("shifts")));
}

inline void lower_flip(Call& call) { call.result(reverse(call.tensor(), call.integers("dims"))); }

inline void lower_triangle(Call& call) {
  call.result(call.apply(Triangle{call.named("triu"), call.length("diagonal").sample()}, {call.tensor()}));
}

/// The amounts are pairs, from the last axis back.
inline void lower_pad(Call& call) {
  const Value x = call.tensor();
  const Lengths amounts = call.lengths(1);
  if (amounts.size() > 2 * x.rank()) fail_import("it pads more axes than there are");
  Lengths before(x.rank(), 0), after(x.rank(), 0);
  for (std::size_t i = 0; i < amounts.size(); ++i) (i % 2 == 0 ? before : after)[x.rank() - 1 - i / 2] = amounts[i];
  const std::string_view word = call.text("mode");
  const PadMode mode = word == "reflect" || call.named("reflection")      ? PadMode::reflect
                       : word == "replicate" || call.named("replication") ? PadMode::edge
                       : word == "circular" || call.named("circular")     ? PadMode::wrap
                                                                          : PadMode::constant;
  call.result(pad(x, before, after, mode, call.real("value")));
}

inline void lower_pixel_shuffle(Call& call) {
  const BlockShuffle op{call.integer(1), !call.named("unshuffle"), {BlockOrder::channel_first}};
  call.result(call.apply(op, {call.tensor()}));
}

inline constexpr Rule layout_rules[] = {
    {"_local_scalar_dense item is_nonzero size sym_size stride sym_stride numel sym_numel dim storage_offset "
     "sym_storage_offset is_contiguous sym_is_contiguous is_same_size is_floating_point is_complex is_pinned "
     "is_set_to is_coalesced result_type _has_compatible_shallow_copy_type record_stream _print _assert_async "
     "_assert_scalar _assert_tensor_metadata sym_constrain_range sym_constrain_range_for_size _fused_sdp_choice "
     "_linalg_check_errors _nested_tensor_from_mask_left_aligned _use_cudnn_ctc_loss prim.device prim.layout "
     "profiler._record_function_enter_new profiler._record_function_exit",
     lower_nothing},
    {"alias detach lift_fresh lift contiguous to type_as _to_copy clone positive resolve_conj resolve_neg pin_memory "
     "_pin_memory _lazy_clone _autocast_to_reduced_precision _autocast_to_full_precision requires_grad data real "
     "conj prims.convert_element_type _c10d_functional.wait_tensor",
     lower_same, Form::view},
    {"view _unsafe_view reshape _reshape_alias view_as reshape_as flatten unflatten ravel squeeze unsqueeze "
     "atleast_1d atleast_2d atleast_3d",
     lower_reshape, Form::view},
    {"expand expand_as broadcast_to", lower_expand, Form::view},
    {"transpose swapaxes swapdims", lower_transpose, Form::view},
    {"mT mH adjoint", lower_transpose_last, Form::view},
    {"t numpy_T matrix_H", lower_reverse_axes, Form::view},
    {"permute", lower_permute, Form::view},
    {"movedim moveaxis", lower_move_axes, Form::view},
    {"slice narrow", lower_slice, Form::view},
    {"select", lower_select, Form::view},
    {"split split_with_sizes unsafe_split unsafe_split_with_sizes chunk unsafe_chunk tensor_split hsplit vsplit dsplit",
     lower_split, Form::view},
    {"unbind", lower_unbind, Form::view},
    {"meshgrid", lower_meshgrid, Form::view},
    {"broadcast_tensors", lower_broadcast_all, Form::view},
    {"as_strided unfold diagonal linalg_diagonal resize resize_as set _indices _values", lower_rearranging, Form::view},
    {"copy", lower_copy, Form::copy},
    {"cat concat concatenate quantized.cat", lower_cat, Form::copy},
    {"stack", lower_stack, Form::copy},
    {"repeat tile", lower_repeat, Form::copy},
    {"repeat_interleave", lower_repeat_interleave, Form::copy},
    {"roll", lower_roll, Form::copy},
    {"flip", lower_flip, Form::copy},
    {"tril triu", lower_triangle, Form::copy},
    {"pad constant_pad_nd reflection_pad1d reflection_pad2d reflection_pad3d replication_pad1d replication_pad2d "
     "replication_pad3d _pad_circular",
     lower_pad, Form::copy},
    {"pixel_shuffle pixel_unshuffle", lower_pixel_shuffle, Form::copy},
    {"hstack vstack dstack column_stack row_stack block_diag cartesian_prod diag diag_embed diagflat fliplr flipud "
     "_chunk_cat _unsafe_masked_index rot90 channel_shuffle native_channel_shuffle slice_scatter select_scatter "
     "diagonal_scatter as_strided_scatter "
     "slice_backward select_backward diagonal_backward fill_diagonal take masked_select masked_scatter "
     "masked_scatter_backward put "
     "max_unpool2d max_unpool3d pad_sequence _pack_padded_sequence _pad_packed_sequence "
     "_pack_padded_sequence_backward fft_fftshift fft_ifftshift _cudnn_rnn_flatten_weight "
     "to_mkldnn _to_dense _coalesce _sparse_coo_tensor_with_dims_and_tensors _nested_tensor_from_mask to_padded_tensor",
     lower_rearranging, Form::copy},
};

}  // namespace flopwise::detail::aten
