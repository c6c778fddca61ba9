// The networks of the zoo by name, on either dimension type.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "flopwise/zoo.hpp"

namespace flopwise::cli {

/// What the command knows of a network beside its layers.
struct ZooEntry {
  std::string_view name;
  std::string_view summary;
  Shape<> input{1, 3, 224, 224};  ///< Unless `--input` says otherwise.
  bool tokens = false;            ///< The input holds token ids.
  bool decodes = false;           ///< It has a key/value cache, and so takes `ZooSettings`.
  ModelFacts facts{};
};

/// The settings of a language model that decodes.
template <class D>
struct ZooSettings {
  D cached = D(0);          ///< `--dim cached=N`
  bool last_token = false;  ///< `--last-token`
};

/// Calls `visit(entry, model)` for every network.
template <class D, class Visit>
void for_each_zoo_model(const ZooSettings<D>& settings, Visit&& visit) {
  visit(ZooEntry{"alexnet", "AlexNet"}, zoo::alexnet<D>());
  visit(ZooEntry{"vgg16", "VGG-16"}, zoo::vgg16<D>());
  visit(ZooEntry{"googlenet", "GoogLeNet"}, zoo::googlenet<D>());
  visit(ZooEntry{"resnet18", "ResNet-18"}, zoo::resnet18<D>());
  visit(ZooEntry{"resnet50", "ResNet-50"}, zoo::resnet50<D>());
  visit(ZooEntry{"mobilenet_v2", "MobileNetV2"}, zoo::mobilenet_v2<D>());
  visit(ZooEntry{"efficientnet_b0", "EfficientNet-B0"}, zoo::efficientnet_b0<D>());
  visit(ZooEntry{"convnext_tiny", "ConvNeXt-T"}, zoo::convnext_tiny<D>());
  visit(ZooEntry{"vit_b_16", "ViT-B/16"}, zoo::vit_b_16<D>());
  visit(ZooEntry{"swin_t", "Swin-T"}, zoo::swin_t<D>());
  visit(ZooEntry{"unet", "U-Net", {1, 3, 256, 256}}, zoo::unet<D>());
  visit(ZooEntry{"retinanet", "RetinaNet, ResNet-50 with a feature pyramid", {1, 3, 800, 800}}, zoo::retinanet<D>());
  visit(ZooEntry{"bert_base", "BERT-base", {1, 128}, true, false, {.context = 512, .residual_dropout = true}},
        zoo::bert_base<D>());
  visit(ZooEntry{"gpt2", "GPT-2", {1, 1024}, true, true, {1024, true, true}},
        zoo::gpt2<D>({.cached = settings.cached, .last_token = settings.last_token}));
  visit(ZooEntry{"llama3_8b", "Llama 3 8B", {1, 2048}, true, true, {.context = 8192}},
        zoo::llama3_8b<D>({.cached = settings.cached, .last_token = settings.last_token}));
  visit(ZooEntry{"mixtral_8x7b", "Mixtral 8x7B", {1, 2048}, true, true, {.context = 32768}},
        zoo::mixtral_8x7b<D>({.cached = settings.cached, .last_token = settings.last_token}));
  visit(ZooEntry{"mamba_130m", "Mamba 130M", {1, 2048}, true, true},
        zoo::mamba_130m<D>({.cached = settings.cached, .last_token = settings.last_token}));
}

/// Calls `visit(entry, model)` for the network of that name, if there is one.
template <class D, class Visit>
void visit_zoo_model(std::string_view name, const ZooSettings<D>& settings, Visit&& visit) {
  for_each_zoo_model(settings, [&](const ZooEntry& entry, const auto& model) {
    if (entry.name == name) visit(entry, model);
  });
}

/// Every network's entry.
std::vector<ZooEntry> zoo_entries();

/// The entry of that name. If there is none, the error suggests the nearest.
ZooEntry zoo_entry(const std::string& name);

}  // namespace flopwise::cli
