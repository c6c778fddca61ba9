#pragma once

#include <onnxruntime_cxx_api.h>

#include <algorithm>
#include <vector>

#include "flopwise/eigen/engine/prepare.hpp"
#include "flopwise/export.hpp"

namespace study {

using namespace flopwise;

/// A network in onnxruntime: one thread, every graph optimisation.
class OnnxRuntime {
 public:
  explicit OnnxRuntime(const Graph& graph) {
    static const Ort::Env environment(ORT_LOGGING_LEVEL_ERROR);
    Ort::SessionOptions options;
    options.SetIntraOpNumThreads(1).SetGraphOptimizationLevel(ORT_ENABLE_ALL);
    options.AddConfigEntry("session.set_denormal_as_zero", "1");
    const auto [model, summary] = export_onnx_bytes(graph);
    session_ = Ort::Session(environment, model.data(), model.size(), options);
    binding_ = Ort::IoBinding(session_);
    const Ort::AllocatorWithDefaultOptions allocator;
    for (std::size_t i = 0; i < graph.inputs().size(); ++i) {
      const TensorId value = graph.inputs()[i].tensor;
      const Shape<>& shape = graph.tensor(value).spec.shape;
      const std::vector<float> values = detail::cpu::engine::values_for_timing(graph, value);
      const auto filled = [&]<class T>(T /*type*/) {
        Ort::Value tensor =
            Ort::Value::CreateTensor<T>(allocator, shape.begin(), static_cast<std::size_t>(shape.rank()));
        std::transform(values.begin(), values.end(), tensor.GetTensorMutableData<T>(),
                       [](float x) { return static_cast<T>(x); });
        return tensor;
      };
      const Ort::Value input = is_float(graph.tensor(value).spec.type) ? filled(0.0F) : filled(Dim{0});
      binding_.BindInput(summary.inputs[i].c_str(), input);
    }
    for (const std::string& name : summary.outputs) binding_.BindOutput(name.c_str(), allocator.GetInfo());
  }

  void run() { session_.Run(Ort::RunOptions{}, binding_); }

 private:
  Ort::Session session_{nullptr};
  Ort::IoBinding binding_{nullptr};
};

}  // namespace study
