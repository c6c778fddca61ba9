/// Each network is a function of its sizes that returns a model. They are written with the public API, and work at
/// compile time, at run time and with symbols.
///
///     cost(zoo::resnet50(), Shape{1, 3, 224, 224})
///     cost(zoo::resnet50({.depths = {3, 4, 23, 3}, .classes = 10}), Shape{8, 3, 160, 160})
///     formula(zoo::resnet50<Expr>({.classes = symbol("classes")}), Shape{symbol("batch"), 3, 224, 224})
///
/// - An option of the type `Size<D>` may be a symbol. Depths may not.
/// - No option follows another unless its comment says so. If you change `width`, change `hidden` too.
/// - All networks are in their form for inference, so dropout does nothing.
/// - Vision models take [batch, channels, height, width], at any size that their layers allow.
/// - Language models take [batch, tokens]. The new tokens join the `cached` ones. For training, write
///   `.cached = std::nullopt`.
#pragma once

#include "flopwise/zoo/alexnet.hpp"
#include "flopwise/zoo/bert.hpp"
#include "flopwise/zoo/convnext.hpp"
#include "flopwise/zoo/efficientnet.hpp"
#include "flopwise/zoo/googlenet.hpp"
#include "flopwise/zoo/gpt2.hpp"
#include "flopwise/zoo/llama.hpp"
#include "flopwise/zoo/mamba.hpp"
#include "flopwise/zoo/mobilenet.hpp"
#include "flopwise/zoo/resnet.hpp"
#include "flopwise/zoo/retinanet.hpp"
#include "flopwise/zoo/stack.hpp"
#include "flopwise/zoo/swin.hpp"
#include "flopwise/zoo/unet.hpp"
#include "flopwise/zoo/vgg.hpp"
#include "flopwise/zoo/vit.hpp"
