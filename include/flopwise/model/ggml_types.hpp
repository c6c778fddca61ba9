// The tensor types of GGUF files.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <string_view>

#include "flopwise/core/dim.hpp"
#include "flopwise/core/element_type.hpp"

namespace flopwise {

/// One of ggml's types. Each row of a matrix is cut into blocks of `elements`, which take `bytes` with their scales.
struct BlockType {
  const char* name;
  std::uint32_t id;  ///< Its number in a GGUF file.
  Dim elements;
  Dim bytes;
  ElementType nearest;        ///< The plain type that stands for it where only an element type can.
  const char* fallback = "";  ///< What llama.cpp takes instead for rows that the block does not divide.
};

/// The types that `with_block_type` takes and that GGUF files hold.
inline constexpr std::array<BlockType, 35> block_types{{
    {"F32", 0, 1, 4, ElementType::float32},
    {"F16", 1, 1, 2, ElementType::float16},
    {"BF16", 30, 1, 2, ElementType::bfloat16},
    {"F64", 28, 1, 8, ElementType::float64},
    {"I8", 24, 1, 1, ElementType::int8},
    {"I16", 25, 1, 2, ElementType::int16},
    {"I32", 26, 1, 4, ElementType::int32},
    {"I64", 27, 1, 8, ElementType::int64},
    {"Q1_0", 41, 128, 18, ElementType::int4},
    {"Q2_0", 42, 64, 18, ElementType::int4, "Q4_0"},
    {"Q4_0", 2, 32, 18, ElementType::int4},
    {"Q4_1", 3, 32, 20, ElementType::int4},
    {"Q5_0", 6, 32, 22, ElementType::int8},
    {"Q5_1", 7, 32, 24, ElementType::int8},
    {"Q8_0", 8, 32, 34, ElementType::int8},
    {"Q8_1", 9, 32, 36, ElementType::int8},
    {"Q2_K", 10, 256, 84, ElementType::int4, "Q4_0"},
    {"Q3_K", 11, 256, 110, ElementType::int4, "Q4_0"},
    {"Q4_K", 12, 256, 144, ElementType::int4, "Q5_0"},
    {"Q5_K", 13, 256, 176, ElementType::int8, "Q5_1"},
    {"Q6_K", 14, 256, 210, ElementType::int8, "Q8_0"},
    {"Q8_K", 15, 256, 292, ElementType::int8},
    {"IQ1_S", 19, 256, 50, ElementType::int4, "IQ4_NL"},
    {"IQ1_M", 29, 256, 56, ElementType::int4, "IQ4_NL"},
    {"IQ2_XXS", 16, 256, 66, ElementType::int4, "IQ4_NL"},
    {"IQ2_XS", 17, 256, 74, ElementType::int4, "IQ4_NL"},
    {"IQ2_S", 22, 256, 82, ElementType::int4, "IQ4_NL"},
    {"IQ3_XXS", 18, 256, 98, ElementType::int4, "IQ4_NL"},
    {"IQ3_S", 21, 256, 110, ElementType::int4, "IQ4_NL"},
    {"IQ4_NL", 20, 32, 18, ElementType::int4},
    {"IQ4_XS", 23, 256, 136, ElementType::int4, "IQ4_NL"},
    {"TQ1_0", 34, 256, 54, ElementType::int4, "Q4_0"},
    {"TQ2_0", 35, 256, 66, ElementType::int4, "Q4_0"},
    {"MXFP4", 39, 32, 17, ElementType::float4},
    {"NVFP4", 40, 64, 36, ElementType::float4},
}};

/// The type of that name, in either case, or null.
constexpr const BlockType* find_block_type(std::string_view name) {
  const auto matches = [](char given, char known) {
    return (given >= 'a' && given <= 'z' ? given - 'a' + 'A' : given) == known;
  };
  for (const BlockType& type : block_types)
    if (std::ranges::equal(name, std::string_view(type.name), matches)) return &type;
  return nullptr;
}

}  // namespace flopwise
