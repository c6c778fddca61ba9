// Sees each op that a thread calls, at a dispatch key which only that thread turns on. The key lies above autograd, so
// composite ops such as `linear` arrive whole.
#pragma once

#include <ATen/core/dispatch/Dispatcher.h>
#include <c10/core/GradMode.h>
#include <c10/core/impl/LocalDispatchKeySet.h>
#include <c10/util/ThreadLocalDebugInfo.h>

#include <exception>
#include <memory>
#include <utility>

#include "flopwise/import/torch.hpp"
#include "flopwise/import/torch/libtorch/meta.hpp"
#include "flopwise/import/torch/libtorch/recorder.hpp"

namespace flopwise::detail::aten::libtorch {

/// PyTorch sets these aside for modes that are not its own. A key takes only one fallback in a process.
inline constexpr c10::DispatchKey recording_key = c10::DispatchKey::TESTING_ONLY_GenericMode;
inline constexpr c10::DebugInfoKind recorder_kind = c10::DebugInfoKind::TEST_INFO_2;

/// The calls that it makes come back to `intercept`.
inline void run_parts(const c10::OperatorHandle& op, ::torch::jit::Stack& stack) {
  op.callBoxedForDispatchKey(c10::DispatchKey::CompositeImplicitAutograd, stack);
}
inline bool is_composite(const c10::OperatorHandle& op) {
  return op.hasKernelForDispatchKey(c10::DispatchKey::CompositeImplicitAutograd);
}

/// Runs an op without recording its parts. On the meta device they are still intercepted, as each may need help.
inline void run_whole(const c10::OperatorHandle& op, ::torch::jit::Stack& stack) {
  const bool on_meta = any_on_meta(::torch::jit::last(stack, op.schema().arguments().size()));
  if (on_meta && is_composite(op)) {
    const c10::DebugInfoGuard unrecorded(recorder_kind, std::make_shared<c10::DebugInfoBase>());
    return run_parts(op, stack);
  }
  const c10::impl::ExcludeDispatchKeyGuard unseen(recording_key);
  on_meta ? run_on_meta(op, stack) : op.callBoxed(stack);
}

inline void intercept(const c10::OperatorHandle& op, ::torch::jit::Stack* stack) {
  auto* const recorder = dynamic_cast<Recorder*>(c10::ThreadLocalDebugInfo::get(recorder_kind));
  if (recorder == nullptr) return run_whole(op, *stack);
  const c10::FunctionSchema& schema = op.schema();
  Recorder::Started started = [&] {
    const c10::impl::ExcludeDispatchKeyGuard unseen(recording_key);
    return recorder->start(schema, ::torch::jit::last(*stack, schema.arguments().size()));
  }();
  const bool taken_apart = is_composite(op) && !has_mapping(started.call.op);
  taken_apart ? run_parts(op, *stack) : run_whole(op, *stack);
  const c10::impl::ExcludeDispatchKeyGuard unseen(recording_key);
  const c10::ArrayRef<c10::IValue> results = ::torch::jit::last(*stack, schema.returns().size());
  // A composite op may compute in loops of its own. Its parts then hide its work, and it must be listed.
  if (!taken_apart || recorder->any_blank(tensors_in(results))) recorder->record(std::move(started), results);
}

/// While it lives, the thread's ops are recorded, with gradients off. It then undoes what they wrote.
class Recording {
 public:
  explicit Recording(const std::shared_ptr<Recorder>& recorder)
      : recorder_(*recorder), context_(recorder_kind, recorder) {
    // The kernel stays for good, since the dispatcher's tables must not change while other threads use them.
    [[maybe_unused]] static const auto* const registration =
        new c10::RegistrationHandleRAII(c10::Dispatcher::singleton().registerFallback(
            recording_key, c10::KernelFunction::makeFromBoxedFunction<&intercept>(), "flopwise"));
  }
  Recording(const Recording&) = delete;
  Recording& operator=(const Recording&) = delete;
  ~Recording() {
    const c10::impl::ExcludeDispatchKeyGuard unseen(recording_key);
    try {
      recorder_.undo();
    } catch (const std::exception&) {
      // What is left is tried again by `Recorder::finish`, which may throw.
    }
  }

 private:
  Recorder& recorder_;
  c10::DebugInfoGuard context_;
  c10::AutoGradMode no_gradients_{false};
  c10::impl::IncludeDispatchKeyGuard key_{recording_key};
};

}  // namespace flopwise::detail::aten::libtorch
