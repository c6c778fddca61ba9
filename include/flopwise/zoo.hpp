// Real networks, written with the public API. Each is a function of its sizes that returns a model:
//
//   cost(zoo::resnet50(), Shape{1, 3, 224, 224})
//   cost(zoo::resnet50({.depths = {3, 4, 23, 3}, .classes = 10}), Shape{8, 3, 160, 160})
//
// The sizes may be symbols: zoo::resnet50<Expr>({.classes = symbol("classes")}).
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
